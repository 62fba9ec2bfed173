// A run on disk. docs/formats.md describes its files, and each has a header here.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "engine/files.h"

namespace infoflow {

inline constexpr const char* kConfigFile = "config.toml";
inline constexpr const char* kDataFile = "data.json";
inline constexpr const char* kMetricsFile = "metrics.jsonl";
inline constexpr const char* kModelFile = "model.json";
inline constexpr const char* kProbeFile = "probe.json";
inline constexpr const char* kReportFile = "report.html";
inline constexpr const char* kResultFile = "result.json";
inline constexpr const char* kStateFile = "state.safetensors";

// Of the settings and the preprocessing, whose meaning has changed. All other files still have format 1.
inline constexpr int kRunFormat = 2;

using Json = nlohmann::ordered_json;

bool is_run(const Path& folder);
inline bool is_finished(const Path& folder) { return std::filesystem::exists(folder / kResultFile); }

// Holds the folder against other trainers while it lives.
class RunLock {
 public:
  // Creates the folder if need be. Refuses one that holds anything, unless it is a run and `resume` is set.
  RunLock(const Path& folder, bool resume);
  // Leaves no trace if nothing was written.
  ~RunLock();
  RunLock(const RunLock&) = delete;
  RunLock& operator=(const RunLock&) = delete;

 private:
  Path folder_;
  bool created_;
  std::optional<FileLock> lock_;
};

// Returns the format that the text names. Refuses one that is newer than `newest`.
int checked_format(const Path& path, const std::string& format, int newest = 1);

struct JsonFile {
  Path path;
  const char* remedy = "";  // ends the error for a damaged one
  int newest_format = 1;
};
// Checks the file's format, and gives `use` its content.
void read_json(const JsonFile& file, const std::function<void(const Json&)>& use);
// Bytes of a name that are not UTF-8 are replaced.
std::string json_text(const Json& json, int indent = -1);

}  // namespace infoflow

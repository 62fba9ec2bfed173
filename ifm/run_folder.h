// A run on disk. docs/formats.md describes its files.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "ifm/evaluation.h"

namespace infoflow {

inline constexpr const char* kConfigFile = "config.toml";
inline constexpr const char* kMetricsFile = "metrics.jsonl";
inline constexpr const char* kResultFile = "result.json";
inline constexpr const char* kStateFile = "state.safetensors";
inline constexpr const char* kLastWeights = "last";
inline constexpr int kRunFormat = 1;

using Json = nlohmann::ordered_json;

// Holds the folder against other trainers while it lives.
class RunLock {
 public:
  // Creates the folder if need be. Refuses one that holds anything, unless it is a run and `resume` is set.
  RunLock(const Path& folder, bool resume);
  // Removes a folder that it created and that is still empty.
  ~RunLock();
  RunLock(const RunLock&) = delete;
  RunLock& operator=(const RunLock&) = delete;

 private:
  Path folder_;
  bool created_;
  FileHandle handle_;
};

// The weights that scored best on one attribute of the validation set.
struct Selection {
  double score = -1;
  int step = 0;
  TensorMap weights;
};

struct Checkpoint {
  int step = 0;
  double seconds = 0;  // in steps
  std::uintmax_t metrics_bytes = 0;
  std::string data_fingerprint;
  TensorMap state;
  std::map<std::string, Selection> selections;  // by weights name, such as "best-digit"

  void write(const Path& folder) const;
  static Checkpoint read(const Path& folder);
};

Path weights_path(const Path& folder, const std::string& name);
void write_weights(const Path& folder, const std::string& name, const TensorMap& weights);
void load_weights(const Model& model, const Path& folder, const std::string& name);

// The stored settings, changed by `overrides`.
Settings read_run_settings(const Path& folder, const Overrides& overrides = {});

struct WeightsResult {
  std::string name;
  int step = 0;
  Accuracy test;
};

struct RunResult {
  int steps = 0;
  double seconds = 0;
  std::string data, machine;
  bool synthetic = false;
  std::vector<WeightsResult> weights;

  const WeightsResult& named(const std::string& name) const;
  Json to_json() const;
  static RunResult read(const Path& folder);
};

}  // namespace infoflow

// A run on disk. docs/formats.md describes its files.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "ifm/learner.h"

namespace infoflow {

inline constexpr const char* kConfigFile = "config.toml";
inline constexpr const char* kMetricsFile = "metrics.jsonl";
inline constexpr const char* kModelFile = "model.json";
inline constexpr const char* kProbeFile = "probe.json";
inline constexpr const char* kResultFile = "result.json";
inline constexpr const char* kStateFile = "state.safetensors";
inline constexpr const char* kLastWeights = "last";
inline constexpr const char* kTextureHeadSuffix = ".texture-head";  // of a weights name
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

// The weights that scored best on one figure of the validation set.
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
  bool validation_due = false;                  // a stop cut this step's validation short

  // "last", then the selections.
  std::vector<std::string> weights_names() const;
  int step_of(const std::string& weights) const;
  void write(const Path& folder) const;
  static Checkpoint read(const Path& folder);
};

// "best-digit" for "digit".
std::string selection_name(const std::string& figure);
Path weights_path(const Path& folder, const std::string& name);
// A texture head goes into a file of its own, so that the other one holds nothing but the model.
void write_weights(const Path& folder, const std::string& name, const TensorMap& weights, int step);
// Returns their step, if the file has it.
std::optional<int> load_weights(const std::vector<NamedTensor>& tensors, const Path& folder, const std::string& name);

// The stored settings, changed by `overrides`.
Settings read_run_settings(const Path& folder, const Overrides& overrides = {});

void write_model_file(const Path& folder, const Settings& settings, const Schema& schema);
// The label and the preprocessing.
Schema read_model_file(const Path& folder);

// Checks the file's format, and gives `use` its content. The error for a damaged one ends with the `remedy`.
void read_json(const Path& path, const char* remedy, const std::function<void(const Json&)>& use);
// Bytes of a name that are not UTF-8 are replaced.
std::string json_text(const Json& json, int indent = -1);

}  // namespace infoflow

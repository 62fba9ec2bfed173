#include "ifm/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

namespace infoflow {
namespace {

namespace fs = std::filesystem;

bool holds_anything(const Path& folder) {
  return std::ranges::any_of(fs::directory_iterator(folder), [](const fs::directory_entry& entry) {
    return !entry.path().string().ends_with(kPartialSuffix);
  });
}

// A config file that someone wrote by hand has no format, and must not be taken for a run's and replaced.
bool is_run(const Path& folder) {
  return fs::exists(folder / kConfigFile) && read_file(folder / kConfigFile).starts_with("format = ");
}

void require_format(const Path& path, const std::string& format) {
  require(format == std::to_string(kRunFormat), "{} has format {}, and this ifm reads format {}: use a newer ifm",
          path.string(), format, kRunFormat);
}

TensorFile read_versioned(const Path& path) {
  TensorFile file = read_safetensors(path);
  if (file.metadata.contains("infoflow_format")) require_format(path, file.metadata["infoflow_format"]);
  return file;
}

void write_versioned(const Path& path, TensorFile file) {
  file.metadata["infoflow_format"] = std::to_string(kRunFormat);
  write_file(path, encode_safetensors(file));
}

// The weights file that a tensor goes into, and its name there.
std::pair<std::string, std::string> place_of(const std::string& weights, const std::string& key) {
  if (!key.starts_with(kTextureHeadPrefix)) return {weights, key};
  return {weights + kTextureHeadSuffix, key.substr(std::strlen(kTextureHeadPrefix))};
}

}  // namespace

RunLock::RunLock(const Path& folder, bool resume)
    : folder_(folder), created_(create_folder(folder)), handle_(folder, O_RDONLY | O_DIRECTORY) {
  // Some cluster file systems have no locks at all, and must still be usable.
  const bool taken = flock(handle_.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  require(!taken, "another process is training in {}", folder.string());
  if (!holds_anything(folder)) return;
  require(is_run(folder), "{} is not empty, and is not a run: choose another --out", folder.string());
  require(resume, "{} already holds a run: add --resume to continue it, or choose another --out", folder.string());
}

RunLock::~RunLock() {
  std::error_code not_empty;
  if (created_) fs::remove(folder_, not_empty);
}

std::vector<std::string> Checkpoint::weights_names() const {
  std::vector<std::string> names{kLastWeights};
  for (const auto& entry : selections) names.push_back(entry.first);
  return names;
}

int Checkpoint::step_of(const std::string& weights) const {
  return selections.contains(weights) ? selections.at(weights).step : step;
}

void Checkpoint::write(const Path& folder) const {
  TensorFile file{state};
  Json progress{{"step", step},
                {"seconds", seconds},
                {"metrics_bytes", metrics_bytes},
                {"data", data_fingerprint},
                {"validation_due", validation_due},
                {"selections", Json::object()}};
  for (const auto& [name, selection] : selections) {
    progress["selections"][name] = {{"score", selection.score}, {"step", selection.step}};
    for (const auto& [key, tensor] : selection.weights) file.tensors[fmt::format("{}.{}", name, key)] = tensor;
  }
  file.metadata["progress"] = progress.dump();
  write_versioned(folder / kStateFile, std::move(file));
}

Checkpoint Checkpoint::read(const Path& folder) {
  const Path path = folder / kStateFile;
  TensorFile file = read_versioned(path);
  try {
    const Json progress = Json::parse(file.metadata["progress"]);
    Checkpoint checkpoint{progress.at("step"), progress.at("seconds"), progress.at("metrics_bytes"),
                          progress.at("data"), std::move(file.tensors)};
    for (const auto& [name, entry] : progress.at("selections").items()) {
      Selection& selection = checkpoint.selections[name] = {entry.at("score"), entry.at("step")};
      for (const auto& [key, tensor] : checkpoint.state) {
        if (key.starts_with(name + '.')) selection.weights[key.substr(name.size() + 1)] = tensor;
      }
    }
    checkpoint.validation_due = progress.value("validation_due", false);
    return checkpoint;
  } catch (const Json::exception&) {
    fail("{} is not a training state: its progress record is missing or damaged", path.string());
  }
}

Path weights_path(const Path& folder, const std::string& name) { return folder / (name + ".safetensors"); }

std::string selection_name(const std::string& figure) { return "best-" + figure; }

void write_weights(const Path& folder, const std::string& name, const TensorMap& weights, int step) {
  std::map<std::string, TensorMap> files;
  for (const auto& [key, tensor] : weights) {
    const auto [file, stored_key] = place_of(name, key);
    files[file][stored_key] = tensor;
  }
  for (auto& [file, tensors] : files) {
    write_versioned(weights_path(folder, file),
                    {std::move(tensors), {{"format", "pt"}, {"step", std::to_string(step)}}});
  }
}

std::optional<int> load_weights(const std::vector<NamedTensor>& tensors, const Path& folder, const std::string& name) {
  std::map<std::string, std::vector<NamedTensor>> files;
  for (const NamedTensor& named : tensors) {
    const auto [file, stored_key] = place_of(name, named.name);
    files[file].push_back({stored_key, named.tensor, named.flat_in_file});
  }
  std::optional<int> step;
  for (const auto& [file, wanted] : files) {
    const Path path = weights_path(folder, file);
    TensorFile stored = read_versioned(path);
    import_tensors(wanted, stored.tensors, path.string());
    if (!stored.metadata.contains("step")) continue;
    const int own_step = std::atoi(stored.metadata["step"].c_str());
    require(step.value_or(own_step) == own_step, "{} is from another step than its model: train with --resume",
            path.string());
    step = own_step;
  }
  return step;
}

Settings read_run_settings(const Path& folder, const Overrides& overrides) {
  require(is_run(folder), "{} is not a run: it has no {} that ifm wrote", folder.string(), kConfigFile);
  return resolve_settings(merged(read_toml(folder / kConfigFile), overrides));
}

void write_model_file(const Path& folder, const Settings& settings, const Schema& schema) {
  const Preprocessing& input = schema.input;
  write_file(folder / kModelFile, json_text({{"format", kRunFormat},
                                             {"model", settings.model},
                                             {"classes", schema.label.values},
                                             {"resize", input.resize},
                                             {"size", input.size},
                                             {"mean", input.mean},
                                             {"std", input.deviation}},
                                            2));
}

Schema read_model_file(const Path& folder) {
  Schema schema;
  read_json(
      folder / kModelFile, "delete result.json, and train with --resume to write both again", [&](const Json& json) {
        schema = {
            {"label", json.at("classes")}, {}, {json.at("size"), json.at("resize"), json.at("mean"), json.at("std")}};
      });
  const Preprocessing& input = schema.input;
  require(input.size > 0 && input.size <= input.resize && input.resize <= 2 * kLargestSize && schema.classes() > 0,
          "{} has impossible sizes", (folder / kModelFile).string());
  return schema;
}

void read_json(const Path& path, const char* remedy, const std::function<void(const Json&)>& use) {
  try {
    const Json json = Json::parse(read_file(path));
    require_format(path, json.at("format").dump());
    use(json);
  } catch (const Json::exception&) {
    fail("{} is damaged: {}", path.string(), remedy);
  }
}

std::string json_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace infoflow

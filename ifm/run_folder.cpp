#include "ifm/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace infoflow {
namespace {

namespace fs = std::filesystem;

bool create_folder(const Path& folder) {
  std::error_code error;
  const bool created = fs::create_directories(folder, error);
  require(!error, "cannot create {}: {}", folder.string(), error.message());
  return created;
}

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

void Checkpoint::write(const Path& folder) const {
  TensorFile file{state};
  Json progress{{"step", step},
                {"seconds", seconds},
                {"metrics_bytes", metrics_bytes},
                {"data", data_fingerprint},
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
    return checkpoint;
  } catch (const Json::exception&) {
    fail("{} is not a training state: its progress record is missing or damaged", path.string());
  }
}

Path weights_path(const Path& folder, const std::string& name) { return folder / (name + ".safetensors"); }

void write_weights(const Path& folder, const std::string& name, const TensorMap& weights) {
  write_versioned(weights_path(folder, name), {weights, {{"format", "pt"}}});
}

void load_weights(const Model& model, const Path& folder, const std::string& name) {
  const Path path = weights_path(folder, name);
  import_tensors(model.tensors(), read_versioned(path).tensors, path.string());
}

Settings read_run_settings(const Path& folder, const Overrides& overrides) {
  require(is_run(folder), "{} is not a run: it has no {} that ifm wrote", folder.string(), kConfigFile);
  return resolve_settings(merged(read_toml(folder / kConfigFile), overrides));
}

const WeightsResult& RunResult::named(const std::string& name) const {
  const auto found = std::ranges::find(weights, name, &WeightsResult::name);
  require(found != weights.end(), "the run has no result for '{}'", name);
  return *found;
}

Json RunResult::to_json() const {
  Json json{{"format", kRunFormat}, {"steps", steps},         {"seconds", seconds},
            {"data", data},         {"synthetic", synthetic}, {"machine", machine}};
  for (const auto& [name, step, test] : weights) {
    json["test"][name] = {{"digit", test.digit},
                          {"texture", test.texture},
                          {"aligned", test.aligned},
                          {"step", step},
                          {"grid", test.grid}};
  }
  return json;
}

RunResult RunResult::read(const Path& folder) {
  const Path path = folder / kResultFile;
  try {
    const Json json = Json::parse(read_file(path));
    require_format(path, json.at("format").dump());
    RunResult result{json.at("steps"), json.at("seconds"), json.at("data"), json.at("machine"), json.at("synthetic")};
    for (const auto& [name, entry] : json.at("test").items()) {
      Accuracy test{{entry.at("digit"), entry.at("texture")}, entry.at("aligned")};
      for (const Json& row : entry.at("grid")) {
        test.grid.emplace_back();
        for (const Json& cell : row) test.grid.back().push_back(cell.is_null() ? NAN : cell.get<double>());
      }
      result.weights.push_back({name, entry.at("step"), test});
    }
    return result;
  } catch (const Json::exception&) {
    fail("{} is damaged: delete it, and train with --resume to write it again", path.string());
  }
}

}  // namespace infoflow

#include "ifm/run/checkpoint.h"

#include <nlohmann/json.hpp>

#include "ifm/run/weights_file.h"

namespace infoflow {

void Checkpoint::write(const Path& folder) const {
  TensorFile file{.tensors = state};
  Json progress{{"phase", phase},
                {"step", step},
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
    Checkpoint checkpoint{.phase = progress.value("phase", 0),
                          .step = progress.at("step"),
                          .seconds = progress.at("seconds"),
                          .metrics_bytes = progress.at("metrics_bytes"),
                          .data_fingerprint = progress.at("data"),
                          .state = std::move(file.tensors),
                          .validation_due = progress.value("validation_due", false)};
    for (const auto& [name, entry] : progress.at("selections").items()) {
      Selection selection{.score = entry.at("score"), .step = entry.at("step")};
      const std::string prefix = name + '.';
      for (const auto& [key, tensor] : checkpoint.state) {
        if (key.starts_with(prefix)) selection.weights[key.substr(prefix.size())] = tensor;
      }
      std::erase_if(checkpoint.state, [&](const auto& each) { return each.first.starts_with(prefix); });
      checkpoint.selections[name] = std::move(selection);
    }
    return checkpoint;
  } catch (const Json::exception&) {
    fail("{} is not a training state: its progress record is missing or damaged", path.string());
  }
}

}  // namespace infoflow

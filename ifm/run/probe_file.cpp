#include "ifm/run/probe_file.h"

#include <nlohmann/json.hpp>

namespace infoflow {

Json ProbeResult::to_json() const {
  Json json{{"format", 1}, {"weights", weights}, {"step", step}};
  for (const auto& [name, layers] : attributes) {
    for (const Curve& layer : layers) {
      for (const auto& [labels, accuracy] : layer.points) {
        json["rows"].push_back(
            {{"attribute", name}, {"layer", layer.name}, {"labels", labels}, {"accuracy", accuracy}});
      }
    }
  }
  return json;
}

ProbeResult ProbeResult::read(const Path& folder) {
  ProbeResult result;
  read_json({.path = folder / kProbeFile, .remedy = "run ifm probe to write it again"}, [&](const Json& json) {
    result = {.weights = json.at("weights"), .step = json.at("step")};
    const auto last_named = [](auto& list, const std::string& name) -> auto& {
      if (list.empty() || list.back().name != name) list.push_back({name});
      return list.back();
    };
    for (const Json& row : json.at("rows")) {
      last_named(last_named(result.attributes, row.at("attribute")).layers, row.at("layer"))
          .points.emplace_back(row.at("labels"), row.at("accuracy"));
    }
  });
  return result;
}

}  // namespace infoflow

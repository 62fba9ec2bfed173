#include "ifm/run_result.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/scope.h"

namespace infoflow {
namespace {

// JSON writes NaN as null.
double number(const Json& json) { return json.is_null() ? NAN : json.get<double>(); }

WeightsResult read_weights_result(const std::string& name, const Json& entry) {
  WeightsResult result{name, entry.at("step")};
  for (const auto& [key, value] : entry.items()) {
    if (key != "step" && !value.is_array()) result.test.figures.push_back({key, number(value)});
  }
  for (const Json& row : entry.value("grid", Json::array())) {
    std::ranges::transform(row, std::back_inserter(result.test.grid.emplace_back()), number);
  }
  for (const Json& group : entry.value("groups", Json::array())) {
    result.test.groups.push_back({group.at("label"), group.at("attributes"), group.at("images"), group.at("accuracy")});
  }
  return result;
}

}  // namespace

const WeightsResult& RunResult::named(const std::string& name) const {
  const auto found = std::ranges::find(weights, name, &WeightsResult::name);
  require(found != weights.end(), "the run has no result for '{}'", name);
  return *found;
}

Json RunResult::to_json() const {
  Json json{{"format", kRunFormat}, {"steps", steps},         {"seconds", seconds},
            {"data", data},         {"synthetic", synthetic}, {"machine", machine}};
  for (const auto& [name, step, test] : weights) {
    Json& entry = json["test"][name];
    for (const Figure& figure : test.figures) entry[figure.name] = figure.value;
    entry["step"] = step;
    if (!test.grid.empty()) entry["grid"] = test.grid;
    for (const auto& [label, attributes, images, accuracy] : test.groups) {
      entry["groups"].push_back(
          {{"label", label}, {"attributes", attributes}, {"images", images}, {"accuracy", accuracy}});
    }
  }
  return json;
}

RunResult RunResult::read(const Path& folder) {
  RunResult result;
  read_json(folder / kResultFile, "delete it, and train with --resume to write it again", [&](const Json& json) {
    result = {json.at("steps"), json.at("seconds"), json.at("data"), json.at("machine"), json.at("synthetic")};
    for (const auto& [name, entry] : json.at("test").items()) {
      result.weights.push_back(read_weights_result(name, entry));
    }
  });
  return result;
}

RunResult test_weights(const Path& folder, const Learner& learner, const Dataset& data, const Checkpoint& checkpoint,
                       const std::vector<std::string>& names, const Poll& poll) {
  const Scope scope("test");
  const Target& target = learner.target();
  RunResult result{checkpoint.step, checkpoint.seconds, data.description(),
                   fmt::format("{} in {}", target.device.description(), target.precision()), data.is_synthetic()};
  std::vector<std::pair<TensorMap, Scores>> tested;  // files that hold the same weights are tested once
  for (const std::string& name : names.empty() ? checkpoint.weights_names() : names) {
    const int step = load_weights(learner.weights(), folder, name).value_or(checkpoint.step_of(name));
    TensorMap values = export_tensors(learner.weights());
    auto same = std::ranges::find(tested, values, &std::pair<TensorMap, Scores>::first);
    if (same == tested.end()) {
      same = tested.emplace(same, std::move(values), measure_accuracy(learner, data, Part::test, poll));
    }
    result.weights.push_back({name, step, same->second});
  }
  return result;
}

}  // namespace infoflow

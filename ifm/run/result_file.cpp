#include "ifm/run/result_file.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "ifm/run/guesses_file.h"

namespace infoflow {
namespace {

// JSON writes NaN as null.
double number(const Json& json) { return json.is_null() ? NAN : json.get<double>(); }

WeightsResult read_weights_result(const std::string& name, const Json& entry) {
  WeightsResult result{.name = name, .step = entry.at("step")};
  Scores& test = result.test;
  for (const auto& [key, value] : entry.items()) {
    if (key != "step" && !value.is_array()) test.figures.push_back({.name = key, .value = number(value)});
  }
  for (const Json& row : entry.value("grid", Json::array())) {
    std::ranges::transform(row, std::back_inserter(test.grid.emplace_back()), number);
  }
  for (const Json& group : entry.value("groups", Json::array())) {
    test.groups.push_back({.label = group.at("label"),
                           .attributes = group.at("attributes"),
                           .images = group.at("images"),
                           .accuracy = group.at("accuracy")});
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
  Json json{{"format", 1},  {"steps", steps},         {"seconds", seconds},
            {"data", data}, {"synthetic", synthetic}, {"machine", machine}};
  if (!weights.empty()) {
    json["left_out"] = {{"seen_images", seen_left_out},
                        {"classes", weights[0].test.absent_classes},
                        {"ungrouped_images", weights[0].test.ungrouped}};
  }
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

void RunResult::write(const Path& folder) const {
  write_guesses_file(folder, *this);  // first, since the result marks a finished run
  write_file(folder / kResultFile, json_text(to_json()));
}

RunResult RunResult::read(const Path& folder) {
  RunResult result;
  const JsonFile file{.path = folder / kResultFile, .remedy = "delete it, and train with --resume to write it again"};
  read_json(file, [&](const Json& json) {
    const Json left_out = json.value("left_out", Json::object());
    result = {.steps = json.at("steps"),
              .seconds = json.at("seconds"),
              .data = json.at("data"),
              .machine = json.at("machine"),
              .synthetic = json.at("synthetic"),
              .seen_left_out = left_out.value("seen_images", 0)};
    for (const auto& [name, entry] : json.at("test").items()) {
      Scores& test = result.weights.emplace_back(read_weights_result(name, entry)).test;
      test.absent_classes = left_out.value("classes", std::vector<std::string>());
      test.ungrouped = left_out.value("ungrouped_images", 0);
    }
  });
  return result;
}

}  // namespace infoflow

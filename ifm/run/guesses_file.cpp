#include "ifm/run/guesses_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/error.h"
#include "ifm/column.h"

namespace infoflow {
namespace {

constexpr double kMillionths = 1e6;

}  // namespace

void write_guesses_file(const Path& folder, const RunResult& result) {
  if (result.weights.empty() || result.weights[0].test.outcomes.empty()) return;
  const std::vector<Outcome>& first = result.weights[0].test.outcomes;
  Json json{{"format", 1}, {"label", column_of(first, &Outcome::label)}, {"cue", column_of(first, &Outcome::cue)}};
  for (const WeightsResult& weights : result.weights) {
    std::vector<double> confidences;
    confidences.reserve(first.size());
    for (const Outcome& outcome : weights.test.outcomes) {
      confidences.push_back(std::round(kMillionths * outcome.confidence) / kMillionths);
    }
    json["test"][weights.name] = {{"guess", column_of(weights.test.outcomes, &Outcome::guess)},
                                  {"confidence", confidences}};
  }
  write_file(folder / kGuessesFile, json_text(json));
}

std::vector<Outcome> read_guesses_file(const Path& folder, const std::string& weights, int classes) {
  const JsonFile file{.path = folder / kGuessesFile, .remedy = "delete it, and a report will test the weights again"};
  if (!std::filesystem::exists(file.path)) return {};
  std::vector<Outcome> outcomes;
  read_json(file, [&](const Json& json) {
    if (!json.at("test").contains(weights)) return;
    const Json& own = json.at("test").at(weights);
    for (std::size_t id = 0; id < json.at("label").size(); ++id) {
      outcomes.push_back({.label = json.at("label").at(id),
                          .cue = json.at("cue").at(id),
                          .guess = own.at("guess").at(id),
                          .confidence = own.at("confidence").at(id)});
    }
  });
  const auto is_possible = [&](const Outcome& outcome) {
    return std::min({outcome.label, outcome.guess, outcome.cue}) >= 0 &&
           std::max(outcome.label, outcome.guess) < classes && outcome.confidence >= 0 && outcome.confidence <= 1;
  };
  require(std::ranges::all_of(outcomes, is_possible), "{} is damaged: {}", file.path.string(), file.remedy);
  return outcomes;
}

}  // namespace infoflow

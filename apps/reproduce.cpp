#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "apps/commands.h"
#include "apps/progress.h"
#include "apps/text.h"
#include "ifm/experiments.h"

namespace infoflow {
namespace {

constexpr const char* kSelectionNote = "* Selected with shifted validation labels. The other rows use none.";

std::optional<RunResult> train_or_diverge(const Overrides& settings, const Path& folder, DataCache& cache) {
  ProgressDisplay display(folder);
  try {
    // Spelling out the defaults makes a run from other settings, such as a short trial, an error and not a result.
    return train(merged(recipe_of(resolve_settings(settings)), settings), folder, true, display, cache);
  } catch (const Diverged& error) {
    fmt::print(stderr, "{}\n", error.what());
    return std::nullopt;
  }
}

std::string spread_text(const Spread& spread) {
  if (std::isnan(spread.mean)) return "-";
  return std::isnan(spread.deviation) ? fmt::format("{:.2f}", 100 * spread.mean)
                                      : fmt::format("{:.2f} ± {:.2f}", 100 * spread.mean, 100 * spread.deviation);
}

Table to_table(const std::vector<RowResult>& results) {
  const bool beside_paper =
      std::ranges::any_of(results, [](const RowResult& result) { return result.row.paper_digit.has_value(); });
  Table table{{{"Model", "Weights", "Runs", "Digit %", "Texture %", "Aligned %", "Paper's digit", "Paper's texture"}},
              2};
  for (const auto& [row, runs, diverged, digit, texture, aligned] : results) {
    const auto figure = [](const std::optional<double>& value) {
      return value ? fmt::format("{:.2f}", 100 * *value) : "";
    };
    table.rows.push_back({row.label, row.weights + (row.weights == kLastWeights ? "" : " *"),
                          diverged > 0 ? fmt::format("{} of {} diverged", diverged, runs) : std::to_string(runs),
                          spread_text(digit), spread_text(texture), spread_text(aligned), figure(row.paper_digit),
                          figure(row.paper_texture)});
  }
  for (auto& row : table.rows) row.resize(beside_paper ? 8 : 6);
  return table;
}

Json to_json(const RowResult& result) {
  const auto spread = [](const Spread& value) { return Json{{"mean", value.mean}, {"deviation", value.deviation}}; };
  const TableRow& row = result.row;
  Json json{{"label", row.label},
            {"recipe", row.recipe},
            {"weights", row.weights},
            {"selected_with_shifted_labels", row.weights != kLastWeights},
            {"runs", result.runs},
            {"diverged", result.diverged},
            {"digit", spread(result.digit)},
            {"texture", spread(result.texture)},
            {"aligned", spread(result.aligned)}};
  if (row.paper_digit) json["paper"]["digit"] = *row.paper_digit;
  if (row.paper_texture) json["paper"]["texture"] = *row.paper_texture;
  return json;
}

}  // namespace

void ReproduceCommand::run() const {
  const Experiment experiment = Experiment::named(table, recipes);
  const bool synthetic = resolve_settings(settings).mnist.empty();
  const std::set<int> sets(texture_sets.begin(), texture_sets.end());
  DataCache cache;
  std::map<std::string, std::vector<std::optional<RunResult>>> runs;
  std::size_t started = 0;
  for (const Recipe& recipe : experiment.recipes) {
    for (const int set : sets) {
      for (int seed = 0; seed < seeds; ++seed) {
        const std::string name = fmt::format("{}-set{}-seed{}", recipe.name, set, seed);
        fmt::print(stderr, "Run {} of {}: {}\n", ++started, experiment.recipes.size() * sets.size() * seeds, name);
        const Overrides own =
            merged(recipe.settings, {{"texture-index", std::to_string(set)}, {"seed", std::to_string(seed)}});
        runs[recipe.name].push_back(train_or_diverge(merged(settings, own), Path(out) / name, cache));
      }
    }
  }

  std::string changes;
  for (const char* name : {"steps", "batch", "textures-per-class"}) {
    if (settings.contains(name)) changes += fmt::format(", with --{} {}", name, settings.at(name));
  }
  std::vector<RowResult> results;
  Json json{{"format", 1}, {"synthetic", synthetic}, {"texture_sets", sets}, {"seeds", seeds}};
  for (const TableRow& row : experiment.rows) {
    json["rows"].push_back(to_json(results.emplace_back(row, runs[row.recipe])));
  }
  const std::string heading =
      fmt::format("Test accuracy on {}: mean ± standard deviation over texture sets {} and {} seed{}{}.",
                  synthetic ? "the synthetic set, which is not the paper's data" : "shiftedMNIST",
                  fmt::join(sets, ", "), seeds, seeds == 1 ? "" : "s", changes);
  const bool any_selected =
      std::ranges::any_of(experiment.rows, [](const TableRow& row) { return row.weights != kLastWeights; });
  const std::array<std::array<std::string, 3>, 3> forms{{
      {"text", ".txt",
       fmt::format("{}\n{}{}", heading, to_table(results).plain(),
                   any_selected ? fmt::format("{}\n", kSelectionNote) : "")},
      {"markdown", ".md",
       fmt::format("{}\n\n{}{}", heading, to_table(results).markdown(),
                   any_selected ? fmt::format("\n\\{}\n", kSelectionNote) : "")},
      {"json", ".json", json.dump(2) + '\n'},
  }};
  for (const auto& [name, suffix, text] : forms) {
    write_file(Path(out) / fmt::format("{}-table{}", table, suffix), text);
    if (name == format) fmt::print("{}", text);
  }
}

}  // namespace infoflow

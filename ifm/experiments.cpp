#include "ifm/experiments.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ifm/probe.h"

namespace infoflow {
namespace {

constexpr int kProbeLabels = 100;

// By the supervision that a row has. The paper's figures are from the poster of Shen, Li and Liu (2019).
Experiment paper_table() {
  const std::string plain = "Training labels only";
  const std::string selected = "Selected with shifted validation labels";
  const std::string refitted = fmt::format("Heads refitted on {} shifted labels", kProbeLabels);
  return {{{"erm", {{"method", "erm"}}},
           {"ice", {{"method", "ice"}}},
           {"sd", {{"method", "sd"}}},
           {"ifm", {{"method", "ifm"}}},
           {"dual", {{"method", "dual"}}},
           {"dual-ifm", {{"method", "dual"}, {"ifm-weight", "1"}}}},
          {{plain, "Baseline", "erm", kLastWeights},
           {plain, "iCE fi-RevNet", "ice", kLastWeights},
           {plain, "Spectral decoupling", "sd", kLastWeights},
           {plain, "IFM", "ifm", kLastWeights},
           {plain, "Dual", "dual", kLastWeights},
           {plain, "Dual with IFM", "dual-ifm", kLastWeights},
           {selected, "Baseline (digit)", "erm", "best-digit", 0.1244, 0.9507},
           {selected, "Baseline (texture)", "erm", "best-texture", 0.1205, 0.9644},
           {selected, "iCE fi-RevNet (digit)", "ice", "best-digit", 0.4001},
           {selected, "Spectral decoupling (digit)", "sd", "best-digit"},
           {selected, "IFM (digit)", "ifm", "best-digit", 0.5454, 0.4041},
           {selected, "IFM (texture)", "ifm", "best-texture", 0.3178, 0.6900},
           {refitted, "Baseline, probed", "erm", kLastWeights, {}, {}, kProbeLabels},
           {refitted, "IFM, probed", "ifm", kLastWeights, {}, {}, kProbeLabels},
           {refitted, "Dual, probed", "dual", kLastWeights, {}, {}, kProbeLabels}}};
}

// Each method's default recipe on each shortcut, with training labels only.
Experiment shortcut_table() {
  Experiment experiment;
  for (const char* shortcut : {"texture", "colour", "pixel"}) {
    for (const char* correlation : {"1", "0.99"}) {
      for (const char* method : {"erm", "sd", "ice", "ifm", "dual"}) {
        const Recipe& recipe = experiment.recipes.emplace_back(
            Recipe{fmt::format("{}-{}-{}", method, shortcut, correlation),
                   {{"method", method}, {"shortcut", shortcut}, {"correlation", correlation}}});
        experiment.rows.push_back(
            {fmt::format("{}, correlation {}", shortcut, correlation), method, recipe.name, kLastWeights});
      }
    }
  }
  return experiment;
}

// Each row changes one setting of IFM's default recipe.
Experiment ablation_table() {
  Experiment experiment{{{"ifm", {{"method", "ifm"}}}}, {{"", "Default", "ifm", kLastWeights}}};
  for (const auto& [name, value] : {std::pair("objective", "jsd"),
                                    {"objective", "nwj"},
                                    {"objective", "infonce"},
                                    {"objective", "sigmoid-log"},
                                    {"objective", "printed"},
                                    {"reach", "0"},
                                    {"marginals", "other-image"},
                                    {"ifm-weight", "0"},
                                    {"ifm-weight", "1"},
                                    {"ifm-weight", "10"},
                                    {"ifm-weight", "300"}}) {
    const Recipe& recipe =
        experiment.recipes.emplace_back(Recipe{fmt::format("{}-{}", name, value), {{"method", "ifm"}, {name, value}}});
    experiment.rows.push_back({"", fmt::format("--{} {}", name, value), recipe.name, kLastWeights});
  }
  return experiment;
}

}  // namespace

Experiment Experiment::named(const std::string& table, const std::vector<std::string>& only) {
  Experiment experiment = table == "paper" ? paper_table() : table == "ablation" ? ablation_table() : shortcut_table();
  if (only.empty()) return experiment;
  // The shortcuts' recipes may be named by the method that starts them.
  const auto means = [&](const std::string& wanted, const std::string& name) {
    return name == wanted || (table == "shortcuts" && name.starts_with(wanted + '-'));
  };
  std::vector<std::string> names(experiment.recipes.size());
  std::ranges::transform(experiment.recipes, names.begin(), &Recipe::name);
  for (const std::string& wanted : only) {
    require<UsageError>(std::ranges::any_of(names, [&](const std::string& name) { return means(wanted, name); }),
                        "the {} table has no recipe '{}': it has {}", table, wanted, fmt::join(names, ", "));
  }
  const auto left_out = [&](const std::string& name) {
    return std::ranges::none_of(only, [&](const std::string& wanted) { return means(wanted, name); });
  };
  std::erase_if(experiment.recipes, [&](const Recipe& recipe) { return left_out(recipe.name); });
  std::erase_if(experiment.rows, [&](const TableRow& row) { return left_out(row.recipe); });
  return experiment;
}

Scores row_scores(const TableRow& row, const Path& folder, const Overrides& machine, DataContext& context) {
  if (row.probe_labels == 0) return RunResult::read(folder).named(row.weights).test;
  const OpenRun run(folder, machine, context);
  const ProbeResult probed = probe(run, {row.weights, {run.learner.model().taps().back().name}, {row.probe_labels}});
  Scores scores{{{"aligned", NAN}}};
  for (const auto& [name, layers] : probed.attributes) scores.figures.push_back({name, layers[0].points[0].second});
  return scores;
}

Spread Spread::of(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, count > 1 ? std::sqrt(squares / (count - 1)) : NAN};
}

RowResult::RowResult(TableRow described, const std::vector<std::optional<Scores>>& results)
    : row(std::move(described)),
      runs(static_cast<int>(results.size())),
      diverged(static_cast<int>(std::ranges::count(results, false, &std::optional<Scores>::has_value))) {
  const auto spread_of = [&](const char* figure) {
    std::vector<double> values;
    for (const auto& result : results) {
      if (result) values.push_back((*result)[figure]);
    }
    return Spread::of(values);
  };
  digit = spread_of("digit");
  texture = spread_of("texture");
  aligned = spread_of("aligned");
}

}  // namespace infoflow

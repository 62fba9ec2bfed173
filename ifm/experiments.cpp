#include "ifm/experiments.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace infoflow {
namespace {

// The paper's figures are from the poster of Shen, Li and Liu (2019).
Experiment paper_table() {
  return {{{"erm", {{"method", "erm"}}},
           {"ice", {{"method", "ice"}}},
           {"sd", {{"method", "sd"}}},
           {"ifm", {{"method", "ifm"}}}},
          {{"Baseline (digit)", "erm", "best-digit", 0.1244, 0.9507},
           {"Baseline (texture)", "erm", "best-texture", 0.1205, 0.9644},
           {"Baseline", "erm", kLastWeights},
           {"iCE fi-RevNet (digit)", "ice", "best-digit", 0.4001},
           {"iCE fi-RevNet", "ice", kLastWeights},
           {"Spectral decoupling (digit)", "sd", "best-digit"},
           {"Spectral decoupling", "sd", kLastWeights},
           {"IFM (digit)", "ifm", "best-digit", 0.5454, 0.4041},
           {"IFM (texture)", "ifm", "best-texture", 0.3178, 0.6900},
           {"IFM", "ifm", kLastWeights}}};
}

// Each row changes one setting of IFM's default recipe.
Experiment ablation_table() {
  Experiment experiment{{{"ifm", {{"method", "ifm"}}}}, {{"Default", "ifm", kLastWeights}}};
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
    experiment.rows.push_back({fmt::format("--{} {}", name, value), recipe.name, kLastWeights});
  }
  return experiment;
}

}  // namespace

Experiment Experiment::named(const std::string& table, const std::vector<std::string>& only) {
  Experiment experiment = table == "paper" ? paper_table() : ablation_table();
  std::vector<std::string> names(experiment.recipes.size());
  std::ranges::transform(experiment.recipes, names.begin(), &Recipe::name);
  for (const std::string& name : only) {
    require<UsageError>(std::ranges::count(names, name) > 0, "the {} table has no recipe '{}': it has {}", table, name,
                        fmt::join(names, ", "));
  }
  const auto left_out = [&](const std::string& name) { return !only.empty() && std::ranges::count(only, name) == 0; };
  std::erase_if(experiment.recipes, [&](const Recipe& recipe) { return left_out(recipe.name); });
  std::erase_if(experiment.rows, [&](const TableRow& row) { return left_out(row.recipe); });
  return experiment;
}

Spread Spread::of(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, count > 1 ? std::sqrt(squares / (count - 1)) : NAN};
}

RowResult::RowResult(TableRow described, const std::vector<std::optional<RunResult>>& results)
    : row(std::move(described)),
      runs(static_cast<int>(results.size())),
      diverged(static_cast<int>(std::ranges::count(results, false, &std::optional<RunResult>::has_value))) {
  const auto spread_of = [&](double Accuracy::*figure) {
    std::vector<double> values;
    for (const auto& result : results) {
      if (result) values.push_back(result->named(row.weights).test.*figure);
    }
    return Spread::of(values);
  };
  digit = spread_of(&Accuracy::digit);
  texture = spread_of(&Accuracy::texture);
  aligned = spread_of(&Accuracy::aligned);
}

}  // namespace infoflow

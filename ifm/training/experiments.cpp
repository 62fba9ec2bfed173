#include "ifm/training/experiments.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ifm/analysis/probe.h"
#include "ifm/methods/flows.h"
#include "ifm/run/result_file.h"
#include "ifm/training/recipe.h"

namespace infoflow {
namespace {

constexpr int kProbeLabels = 100;

// The weights of the curve, beside the default's. One of them stands for the paper's IFM (texture).
constexpr int kTextureWeight = 13;
constexpr std::array kOtherWeights{0, 9, kTextureWeight, 20, 60};

// IFM at a constant weight, with a flow for each block. It gives up the texture for more of the digit.
const Overrides kDigitAlone{{"method", "ifm"},
                            {"objective", "dv"},
                            {"taps", "input,block1,block2,block3,block4"},
                            {"flow-weights", "1,1,3,1"},
                            {"ifm-weight", "30"},
                            {"ifm-warmup", "0"},
                            {"critic-rate", "0.0001"},
                            {"weight-decay", "0.15"},
                            {"steps", "1500"},
                            {"batch", "128"}};

std::string weight_recipe(int weight) { return fmt::format("weight-{}", weight); }

void add_other_weights(Experiment& experiment) {
  for (const int weight : kOtherWeights) {
    const std::string name = weight_recipe(weight);
    experiment.recipes.push_back(
        {.name = name, .settings = {{"method", "ifm"}, {"ifm-weight", std::to_string(weight)}}});
    experiment.rows.push_back({.group = "IFM at other weights, with training labels only",
                               .label = fmt::format("--ifm-weight {}", weight),
                               .recipe = name,
                               .ifm_weight = weight});
  }
}

// By the supervision that a row has. The paper's figures are from the poster of Shen, Li and Liu (2019).
Experiment paper_table() {
  Experiment experiment;
  for (const char* method : {"erm", "ice", "sd", "ifm", "dual"}) {
    experiment.recipes.push_back({.name = method, .settings = {{"method", method}}});
  }
  experiment.recipes.push_back({.name = "digit-alone", .settings = kDigitAlone});
  experiment.recipes.push_back({.name = "dual-ifm", .settings = {{"method", "dual"}, {"ifm-weight", "1"}}});
  const auto add = [&](const std::string& group, std::vector<TableRow> rows) {
    for (TableRow& row : rows) row.group = group;
    experiment.rows.insert(experiment.rows.end(), rows.begin(), rows.end());
  };
  const double default_weight = resolve_recipe(Overrides{{"method", "ifm"}}).settings[kIfmWeight];
  add("Training labels only", {{.label = "Baseline", .recipe = "erm"},
                               {.label = "iCE fi-RevNet", .recipe = "ice"},
                               {.label = "Spectral decoupling", .recipe = "sd"},
                               {.label = "IFM", .recipe = "ifm", .ifm_weight = default_weight},
                               {.label = "IFM for the digit alone", .recipe = "digit-alone"},
                               {.label = "Dual", .recipe = "dual"},
                               {.label = "Dual with IFM", .recipe = "dual-ifm"}});
  add_other_weights(experiment);
  const std::string digit = selection_name("digit");
  const std::string texture = selection_name("texture");
  add("Selected with shifted validation labels",
      {{.label = "Baseline (digit)", .recipe = "erm", .weights = digit, .paper_digit = 0.1244, .paper_texture = 0.9507},
       {.label = "Baseline (texture)",
        .recipe = "erm",
        .weights = texture,
        .paper_digit = 0.1205,
        .paper_texture = 0.9644},
       {.label = "iCE fi-RevNet (digit)", .recipe = "ice", .weights = digit, .paper_digit = 0.4001},
       {.label = "Spectral decoupling (digit)", .recipe = "sd", .weights = digit},
       {.label = "IFM (digit)", .recipe = "ifm", .weights = digit, .paper_digit = 0.5454, .paper_texture = 0.4041},
       {.label = "IFM (texture)",
        .recipe = weight_recipe(kTextureWeight),
        .paper_digit = 0.3178,
        .paper_texture = 0.6900}});
  add(fmt::format("Heads refitted on {} shifted labels", kProbeLabels),
      {{.label = "Baseline, probed", .recipe = "erm", .probe_labels = kProbeLabels},
       {.label = "IFM at a weight of 0, probed", .recipe = weight_recipe(0), .probe_labels = kProbeLabels},
       {.label = "IFM, probed", .recipe = "ifm", .probe_labels = kProbeLabels},
       {.label = "IFM for the digit alone, probed", .recipe = "digit-alone", .probe_labels = kProbeLabels},
       {.label = "Dual, probed", .recipe = "dual", .probe_labels = kProbeLabels}});
  return experiment;
}

// Each method's default recipe, and IFM's for the digit alone, on each shortcut, with training labels only.
Experiment shortcut_table() {
  Experiment experiment;
  for (const char* shortcut : {"texture", "colour", "pixel"}) {
    for (const char* correlation : {"1", "0.99"}) {
      for (const std::string method : {"erm", "sd", "ice", "ifm", "digit-alone", "dual"}) {
        const Overrides own = method == "digit-alone" ? kDigitAlone : Overrides{{"method", method}};
        const TableRecipe& recipe = experiment.recipes.emplace_back(
            TableRecipe{.name = fmt::format("{}-{}-{}", method, shortcut, correlation),
                        .settings = merged(own, {{"shortcut", shortcut}, {"correlation", correlation}})});
        experiment.rows.push_back({.group = fmt::format("{}, correlation {}", shortcut, correlation),
                                   .label = method,
                                   .recipe = recipe.name});
      }
    }
  }
  return experiment;
}

// Each row changes one setting of the recipe for the digit alone, which takes every objective and kind of marginal.
Experiment ablation_table() {
  Experiment experiment{.recipes = {{.name = "digit-alone", .settings = kDigitAlone}},
                        .rows = {{.label = "No change", .recipe = "digit-alone"}}};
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
    const TableRecipe& recipe = experiment.recipes.emplace_back(
        TableRecipe{.name = fmt::format("{}-{}", name, value), .settings = merged(kDigitAlone, {{name, value}})});
    experiment.rows.push_back({.label = fmt::format("--{} {}", name, value), .recipe = recipe.name});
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
  std::ranges::transform(experiment.recipes, names.begin(), &TableRecipe::name);
  for (const std::string& wanted : only) {
    require<UsageError>(std::ranges::any_of(names, [&](const std::string& name) { return means(wanted, name); }),
                        "the {} table has no recipe '{}': it has {}", table, wanted, fmt::join(names, ", "));
  }
  const auto left_out = [&](const std::string& name) {
    return std::ranges::none_of(only, [&](const std::string& wanted) { return means(wanted, name); });
  };
  std::erase_if(experiment.recipes, [&](const TableRecipe& recipe) { return left_out(recipe.name); });
  std::erase_if(experiment.rows, [&](const TableRow& row) { return left_out(row.recipe); });
  return experiment;
}

Scores row_scores(const TableRow& row, const Path& folder, const Overrides& machine, DataContext& context) {
  if (row.probe_labels == 0) return RunResult::read(folder).named(row.weights).test;
  const StoredRun run(folder, machine);
  const std::unique_ptr<Dataset> data = run.open_own_data(context);
  const std::string last_layer = run.network(run.read(row.weights), data->schema()).model().taps().back().name;
  const ProbeResult probed =
      probe(run, *data, {.weights = row.weights, .layers = {last_layer}, .budgets = {row.probe_labels}});
  Scores scores{.figures = {{.name = "aligned", .value = NAN}}};
  for (const auto& [name, layers] : probed.attributes) {
    scores.figures.push_back({.name = name, .value = layers[0].points[0].second});
  }
  return scores;
}

Spread Spread::of(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {.mean = mean, .deviation = count > 1 ? std::sqrt(squares / (count - 1)) : NAN};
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

// The tables that ifm reproduce fills.
#pragma once

#include <optional>

#include "ifm/analysis/scores.h"
#include "ifm/data/source.h"

namespace infoflow {

// Settings that are trained once for each texture set and seed.
struct TableRecipe {
  std::string name;
  Overrides settings;

  bool has_textures() const { return !settings.contains("shortcut") || settings.at("shortcut") == "texture"; }
};

struct TableRow {
  std::string group, label, recipe, weights = "last";
  std::optional<double> paper_digit, paper_texture;
  std::optional<double> ifm_weight;  // if set, the row is a point on the curve of digit against texture
  int probe_labels = 0;              // if set, the figures are those of heads refitted on so many shifted images
};

struct Experiment {
  std::vector<TableRecipe> recipes;
  std::vector<TableRow> rows;

  // "paper", "ablation" or "shortcuts". If `only` names recipes or methods, the others are left out.
  static Experiment named(const std::string& table, const std::vector<std::string>& only);
};

// A finished run's figures for one row.
Scores row_scores(const TableRow& row, const Path& folder, const Overrides& machine, DataContext& context);

// The mean and the sample standard deviation, which is NaN for fewer than two values.
struct Spread {
  double mean = 0, deviation = 0;

  static Spread of(const std::vector<double>& values);
};

struct RowResult {
  TableRow row;
  int runs = 0, diverged = 0;  // the figures leave out those that diverged
  Spread digit, texture, aligned;

  // A run that diverged has no scores.
  RowResult(TableRow described, const std::vector<std::optional<Scores>>& results);
};

}  // namespace infoflow

// The tables that ifm reproduce fills.
#pragma once

#include <optional>

#include "ifm/trainer.h"

namespace infoflow {

// Settings that are trained once for each texture set and seed.
struct Recipe {
  std::string name;
  Overrides settings;
};

struct TableRow {
  std::string label, recipe, weights;
  std::optional<double> paper_digit, paper_texture;
};

struct Experiment {
  std::vector<Recipe> recipes;
  std::vector<TableRow> rows;

  // "paper" or "ablation". If `only` names recipes, the others are left out.
  static Experiment named(const std::string& table, const std::vector<std::string>& only);
};

// The mean and the sample standard deviation, which is NaN for fewer than two values.
struct Spread {
  double mean = 0, deviation = 0;

  static Spread of(const std::vector<double>& values);
};

struct RowResult {
  TableRow row;
  int runs = 0, diverged = 0;  // the figures leave out those that diverged
  Spread digit, texture, aligned;

  // A run that diverged has no result.
  RowResult(TableRow described, const std::vector<std::optional<RunResult>>& results);
};

}  // namespace infoflow

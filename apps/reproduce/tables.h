// What the tables of ifm reproduce share.
#pragma once

#include "apps/commands.h"
#include "apps/text.h"
#include "ifm/training/experiments.h"

namespace infoflow {

struct PlannedRun {
  std::string recipe, name;
  Overrides settings;
};

// The folders of each recipe's runs; none for one that diverged.
using RunsByRecipe = std::map<std::string, std::vector<std::optional<Path>>>;

// Trains this job's share of what is not finished.
RunsByRecipe train_all(const ReproduceCommand& command, const std::vector<PlannedRun>& runs, DataContext& context);

std::string spread_text(const Spread& spread);
Json to_json(const Spread& spread);

struct PrintedTable {
  std::string heading, footnote;
  // A group's name stands in a row of its own, between two of the given text.
  std::function<Table(const char* emphasis)> table;
};
// Writes the table in each format, and prints one. The heading and the JSON name any flag that changed the recipes.
void publish(const ReproduceCommand& command, const PrintedTable& printed, Json json);

void reproduce_digits(const ReproduceCommand& command);
void reproduce_photographs(const ReproduceCommand& command);

}  // namespace infoflow

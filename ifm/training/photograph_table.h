// The table of ifm reproduce on real photographs.
#pragma once

#include "engine/files.h"
#include "ifm/settings/setting.h"

namespace infoflow {

struct PhotographRow {
  std::string set, label;
  std::string supervision;  // the labels that fitting and selection have used
  std::string recipe;       // names its runs
  std::string source;       // the folder of scripts/get-data that it reads
  std::string manifest;     // of another arrangement of that, if any
  Overrides settings;
};

// If `only` names recipes, or the starts of their names such as "bar", the others are left out.
std::vector<PhotographRow> photograph_rows(const Names& only);

// What the row's --data is. `sets` is the folder of scripts/get-data, and a manifest is written into `out`.
Path data_of(const PhotographRow& row, const Path& sets, const Path& out);

}  // namespace infoflow

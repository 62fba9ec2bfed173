// Which of a manifest's columns mean what.
#pragma once

#include "ifm/data/files/request.h"
#include "ifm/data/files/table.h"

namespace infoflow {

struct Columns {
  int path = 0, label = 0;
  std::optional<int> split, family;
  std::vector<int> attributes;
  bool split_is_refused = false;  // by --split-column none
};

// By the options, or else by their names and their values. Refuses what is ambiguous.
Columns choose_columns(const RowTable& table, const ImageSetRequest& request);
bool has_label_column(const RowTable& table, const ImageSetRequest& request);

// What a cell of the split column says, if anything. A column such as is_valid holds truth values.
std::optional<Part> part_in(const std::string& cell, const std::string& column);
// An empty cell, or how R, pandas or a spreadsheet writes one.
bool is_missing(const std::string& cell);

}  // namespace infoflow

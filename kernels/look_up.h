// Reading per-example tables.
#pragma once

#include "kernels/batch_order.h"

namespace infoflow::kernels {

// Copies entries of table[table_rows, table_columns, ...], of any type. For an index outside the table every bit is
// set, which reads as NaN or -1.
struct LookUp {
  static constexpr const char* name = "look_up";
  In table;
  In rows;     // i32; if absent, the whole table is one entry, and is copied
  In columns;  // i32; absent if the table has one
  int table_rows = 1, table_columns = 1;
  Out out;

  void views(auto&& visit) { visit(table, rows, columns, out); }
  std::size_t bytes() const { return 2 * out.bytes(); }

  INFOFLOW_HD int entries() const { return rows ? rows.count : 1; }
  INFOFLOW_HD int entry_size() const { return out.count / entries(); }
  // Which of the table's entries this one of `out` is; negative if none.
  INFOFLOW_HD int source(int entry) const {
    const int row = rows ? rows.as<int>()[entry] : 0;
    const int column = columns ? columns.as<int>()[entry] : 0;
    return row >= 0 && row < table_rows && column >= 0 && column < table_columns ? row * table_columns + column : -1;
  }
};

struct ExampleIds {
  static constexpr const char* name = "example_ids";
  BatchOrder order;
  In step;
  Out ids;  // i32 [images]

  void views(auto&& visit) { visit(step, ids); }

  INFOFLOW_HD int items() const { return ids.count; }
  INFOFLOW_HD void compute(int image) const { ids.as<int>()[image] = order.at(current_step(step), image).example; }
};

}  // namespace infoflow::kernels

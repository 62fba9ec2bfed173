// The ops that read and write per-example tables.
#include "engine/ops/support.h"
#include "kernels/look_up.h"

namespace infoflow {
namespace {

void require_indexes(const Tensor& table, const Tensor& indexes) {
  require(indexes.dtype() == DType::i32 && indexes.rank() == 1 && indexes.device().backend == table.device().backend,
          "look_up needs i32 indexes of [count] on the table's device, not {}", to_string(indexes.shape()));
}

Tensor gather(const Tensor& table, const Tensor& rows, const Tensor& columns) {
  const int axes = columns ? 2 : 1;
  require(table.rank() >= axes, "look_up cannot index {} axes of a table of {}", axes, to_string(table.shape()));
  Shape shape(table.shape().begin() + axes - 1, table.shape().end());
  shape[0] = rows.count();
  Tensor found = ops::empty_like(table, shape);
  launch(table.device(), kernels::LookUp{.table = table.in(),
                                         .rows = rows.in(),
                                         .columns = columns.in(),
                                         .table_rows = table.extent(0),
                                         .table_columns = columns ? table.extent(1) : 1,
                                         .out = found.out()});
  return found;
}

}  // namespace

Tensor look_up(const Tensor& table, const Tensor& indexes) {
  require_indexes(table, indexes);
  return gather(table, indexes, {});
}

Tensor look_up(const Tensor& table, const Tensor& rows, const Tensor& columns) {
  require_indexes(table, rows);
  require_indexes(table, columns);
  require(rows.count() == columns.count(), "look_up has {} rows but {} columns", rows.count(), columns.count());
  return gather(table, rows, columns);
}

Tensor example_ids(const kernels::BatchOrder& order, const Tensor& step, int images) {
  require(order.count > 0 && step.dtype() == DType::i32, "example_ids needs examples, and an i32 step counter");
  Tensor ids = Tensor::empty({images}, DType::i32, step.device());
  launch(step.device(), kernels::ExampleIds{order, step.in(), ids.out()});
  return ids;
}

void store(const Tensor& to, const Tensor& from) {
  require(
      to && to.count() == from.count() && to.dtype() == from.dtype() && to.device().backend == from.device().backend,
      "store needs two tensors of one size, type and device, not {} and {}", to_string(to.shape()),
      to_string(from.shape()));
  require(Recording::resolve(to.out().data).temporary < 0, "store cannot write to a step's temporary");
  launch(to.device(), kernels::LookUp{.table = from.in(), .out = to.out()});
  if (to.node() && to.node()->bf16_copy) {
    launch(to.device(), kernels::copy_call(from.in(), overwriting(to.node()->bf16_copy.out())));
  }
}

}  // namespace infoflow

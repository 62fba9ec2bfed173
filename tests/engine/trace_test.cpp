#include "engine/trace.h"

#include "engine/ops.h"
#include "engine/scope.h"
#include "tests/support.h"

namespace infoflow {
namespace {

const Trace::Op& maker_of(const Trace& trace, const Trace::Op& op, int input) {
  return trace.ops.at(op.sources.at(input).op);
}

TEST(Trace, LeadsFromTheResultBackToTheInput) {
  const Trace trace = Trace::of({2, 4, 4, 3}, [](const Tensor& x) {
    const Scope scope("block");
    return affine(global_average_pool(x).reshape({2, 3, 1}), 2.0F, 1.0F);
  });
  const Trace::Op& last = maker_of(trace, trace.ops.back(), 0);
  EXPECT_EQ(last.call.name, "affine");
  EXPECT_EQ(last.call.numbers.at("shift"), 1.0);
  EXPECT_EQ(last.scope, "block");
  const Trace::Op& first = maker_of(trace, last, 0);
  EXPECT_EQ(first.call.name, "global_average_pool");  // and not the mean that it calls
  EXPECT_EQ(maker_of(trace, first, 0).call.name, "input");
}

TEST(Trace, ComputesWhatDoesNotDependOnTheInput) {
  const Tensor weight = Tensor::from(std::vector{4.0F, 9.0F}, {2}, Device());
  const Trace trace = Trace::of({2, 2}, [&](const Tensor& x) { return exp(x) * flip(affine(weight, 2.0F), 0); });
  const Trace::Op& product = maker_of(trace, trace.ops.back(), 0);
  EXPECT_FALSE(product.sources[0].is_constant());
  ASSERT_TRUE(product.sources[1].is_constant());
  EXPECT_EQ(product.call.inputs[1].to_floats(), (std::vector{18.0F, 8.0F}));
}

TEST(Trace, NamesAKernelThatNoOpHasClaimed) {
  const Tensor table = Tensor::zeros({3, 2}, DType::f32, Device());
  const Trace trace = Trace::of({2, 3}, [&](const Tensor& x) { return exp(look_up(table, argmax(x))); });
  EXPECT_EQ(maker_of(trace, maker_of(trace, trace.ops.back(), 0), 0).call.name, "the kernel look_up");
}

}  // namespace
}  // namespace infoflow

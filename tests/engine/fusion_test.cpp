#include <algorithm>

#include "engine/blank_parameters.h"
#include "engine/layers.h"
#include "engine/program.h"
#include "tests/support.h"

namespace infoflow {
namespace {

class Fusion : public testing::Test {
 protected:
  static bool is_fused(const Program& program) {
    return std::ranges::any_of(program.launches(), [](const auto& each) { return each->name == "conv_norm_forward"; });
  }
  static void expect_same(const Tensor& actual, const Tensor& expected) {
    EXPECT_EQ(actual.to_floats(), expected.to_floats());
  }

  Initializer initializer_{{}, {}};
  const Conv2d conv_{initializer_, 16, 16, {.height = 3, .width = 3, .padding = 1}, false};
  const BatchNorm2d norm_{initializer_, 16};
  const Tensor x_ = random_normal({}, {2, 6, 5, 16});
  const NormOptions options_{.training = false, .slope = 0.0F, .residual = x_};
};

TEST_F(Fusion, JoinsAConvolutionAndItsNormAndKeepsTheResult) {
  const NoGradient no_gradient;
  Tensor y;
  Program program({}, [&] { y = norm_.after(conv_, x_, options_); });
  EXPECT_TRUE(is_fused(program));
  program.run();
  expect_same(y, norm_.after(conv_, x_, options_));
}

TEST_F(Fusion, KeepsAMapThatTheCallerHolds) {
  const NoGradient no_gradient;
  Tensor between;
  Program program({}, [&] {
    between = conv_(x_);
    norm_(between, options_);
  });
  program.run();
  expect_same(between, conv_(x_));
}

TEST_F(Fusion, KeepsAMapThatALaterLaunchReads) {
  const NoGradient no_gradient;
  const auto compute = [&] {
    const Tensor between = conv_(x_);
    return norm_(between, options_) + between;
  };
  Tensor y;
  Program program({}, [&] { y = compute(); });
  program.run();
  expect_same(y, compute());
}

TEST_F(Fusion, LeavesANormThatTrains) {
  const NoGradient no_gradient;
  EXPECT_FALSE(is_fused(Program({}, [&] { norm_.after(conv_, x_, {.training = true}); })));
}

TEST(BlankParameters, LeaveLaterDrawsAsTheyWere) {
  Initializer plain({}, {});
  Initializer skipping({}, {});
  plain.uniform({8}, 1);
  {
    const BlankParameters blank;
    EXPECT_EQ(skipping.uniform({8}, 1).shape(), Shape{8});
  }
  EXPECT_EQ(skipping.uniform({8}, 1).to_floats(), plain.uniform({8}, 1).to_floats());
}

}  // namespace
}  // namespace infoflow

// The kernels that read the step counter.
#include <algorithm>
#include <numbers>
#include <numeric>

#include "kernels/optimizer.h"
#include "tests/kernels/rig.h"

namespace infoflow::kernels {
namespace {

struct Weight {
  double value, first = 0, second = 0;

  // PyTorch's rules, from its documentation.
  void update(const OptimizerOptions& options, double gradient, double rate, int number) {
    if (options.rule == Rule::adamw) {
      value *= 1 - rate * options.weight_decay;
    } else {
      gradient += options.weight_decay * value;
    }
    if (options.rule == Rule::sgd) {
      first = options.momentum * first + gradient;
      value -= rate * first;
      return;
    }
    first = options.momentum * first + (1 - options.momentum) * gradient;
    second = options.rule == Rule::adamw ? options.beta2 * second + (1 - options.beta2) * gradient * gradient
                                         : std::max(options.beta2 * second, std::abs(gradient) + options.epsilon);
    const double size = options.rule == Rule::adamw
                            ? std::sqrt(second / (1 - std::pow(options.beta2, number))) + options.epsilon
                            : second;
    value -= rate * first / (1 - std::pow(options.momentum, number)) / size;
  }
};

TEST_P(KernelTest, Optimizers) {
  for (const Rule rule : {Rule::sgd, Rule::adamw, Rule::adamax}) {
    for (const int count : {1, 4099, 1024}) {
      const OptimizerOptions options{
          .rule = rule, .learning_rate = {.peak = 0.1F, .warmup = 2}, .weight_decay = 0.1F, .clip_norm = 2};
      Values values = random(count, 1, 0, DType::f32);
      std::vector<Weight> weights;
      for (const double value : values) weights.push_back({value});
      OptimizerStep call{.options = options,
                         .weights = state(values),
                         .first_moment = state(Values(count)),
                         .second_moment = rule == Rule::sgd ? Out{} : state(Values(count)),
                         .bf16_weights = output(count, DType::bf16)};
      for (int step = 0; step < 3; ++step) {
        const Values gradients = random(count, 1, 0, DType::f32);
        const double norm = step == 1 ? 8 : 1;
        call.step = ints({step});
        call.gradients = input(gradients, DType::f32);
        call.squared_norm = input({norm * norm}, DType::f32);
        run(call);
        for (int i = 0; i < count; ++i) {
          weights[i].update(options, gradients[i] * std::min(1.0, 2 / norm), step == 0 ? 0.05 : 0.1, step + 1);
        }
      }
      std::ranges::transform(weights, values.begin(), &Weight::value);
      expect("weights", call.weights, values, 2);
      expect("bf16 weights", call.bf16_weights, values);
    }
  }
}

TEST_P(KernelTest, Schedules) {
  for (const auto& [decay, step, expected] : {std::tuple(Decay::cosine, 0, 0.2),
                                              {Decay::cosine, 10, 2.0},
                                              {Decay::cosine, 35, 1 + std::numbers::sqrt2 / 2},
                                              {Decay::linear, 35, 1.5},
                                              {Decay::linear, 500, 0.0},
                                              {Decay::constant, 500, 2.0}}) {
    const ScheduleValue call{{2.0F, decay, 10, 110}, ints({step}), output(1, DType::f32)};
    run(call);
    expect("value", call.value, {expected});
  }
}

TEST_P(KernelTest, StepsAreLoggedInARingAndCounted) {
  const FinishStep finish{{input({5}), input({6}, DType::f32)}, 2, state(Values(6)), state({4}, DType::i32)};
  const StoreRow row{ints({8, 9}), reading(finish.step), state(Values(9), DType::i32)};
  run(row);
  run(finish);
  expect("history", finish.history, {0, 0, 5, 6, 0, 0});
  expect("step", finish.step, {5});
  expect("table", row.table, {0, 0, 0, 0, 0, 0, 0, 0, 8});
}

TEST_P(KernelTest, RandomFillHasItsMomentsAndDependsOnTheStep) {
  for (const bool gaussian : {false, true}) {
    RandomFill call{{1, 2}, ints({0}), gaussian, 2.0F, 1.0F, output(8001)};
    run(call);
    const Values values = read(call.out);
    const reference::Moments moments = reference::moments(values, 1);
    EXPECT_NEAR(moments.mean[0], gaussian ? 1 : 2, 0.07);
    EXPECT_NEAR(moments.variance[0] / (gaussian ? 4 : 1.0 / 3), 1, 0.05);
    call.step = ints({1});
    run(call);
    EXPECT_NE(read(call.out), values);
  }
}

TEST(Random, MatchesPhiloxsPublishedVector) {
  EXPECT_EQ(RandomStream{}.bits(0, 0), (RandomBits{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
}

TEST(Random, EachEpochIsANewPermutation) {
  for (const int count : {1, 2, 17, 64, 1000}) {
    std::vector<int> in_order(count);
    std::iota(in_order.begin(), in_order.end(), 0);
    std::array epochs{in_order, in_order};
    for (int epoch = 0; epoch < 2; ++epoch) {
      for (int& index : epochs[epoch]) index = RandomStream{5, 6}.permuted(index, count, epoch);
      EXPECT_TRUE(std::ranges::is_permutation(epochs[epoch], in_order));
    }
    EXPECT_TRUE(count < 17 || (epochs[0] != epochs[1] && epochs[0] != in_order));
  }
}

}  // namespace
}  // namespace infoflow::kernels

#include <fmt/core.h>

#include "kernels/cross_entropy.h"
#include "kernels/objective.h"
#include "tests/kernels/rig.h"

namespace infoflow::kernels {
namespace {

Values scaled(Values values, double factor) {
  for (double& value : values) value *= factor;
  return values;
}

TEST_P(KernelTest, Bounds) {
  for (const auto& [bound, name] : {std::pair(Bound::jsd, "jsd"),
                                    {Bound::sigmoid_log, "sigmoid-log"},
                                    {Bound::printed, "printed"},
                                    {Bound::dv, "dv"},
                                    {Bound::nwj, "nwj"}}) {
    for (const Values& scores : {Values{2, -1}, Values{1e4, 1e4}, Values{-1e4, -1e4},
                                 Values{1e4, -1e4, -1e4, 1e4, 1, 1}, random(2 * 77, 3, 1), random(2 * 9001, 2, -2)}) {
      SCOPED_TRACE(fmt::format("{}, {} scores from {}", name, scores.size(), scores[0]));
      const reference::Differentiated expected = reference::bound(name, scores);
      const BoundForward forward{bound, input(scores, DType::f32), output(1, DType::f32), output(2, DType::f32)};
      run(forward);
      EXPECT_NEAR(read(forward.value)[0], expected.y[0], 4e-6 * (1 + std::abs(expected.y[0])));
      const BoundBackward backward{bound, forward.scores, takes_log_of_mean(bound) ? reading(forward.normalizer) : In{},
                                   input({-3}, DType::f32), sink(forward.scores.count, DType::f32)};
      run(backward);
      expect("dscores", backward.dscores, scaled(expected.dx, -3));
    }
  }
}

TEST_P(KernelTest, CrossEntropy) {
  for (const auto& [rows, classes, scale] : {std::tuple(1, 2, 1.0), {128, 10, 3.0}, {9, 1000, 1.0}, {13, 33, 1e4}}) {
    for (const auto& [weighted, smoothing, averaged] :
         {std::tuple(false, 0.0F, true), {true, 0.25F, true}, {true, 0.0F, false}}) {
      SCOPED_TRACE(fmt::format("{} classes, weighted {}, averaged {}", classes, weighted, averaged));
      const Values logits = random(rows * classes, scale);
      std::vector<int> labels(rows);
      for (int& label : labels) label = random_int(0, classes - 1);
      const Values weights = weighted ? random(rows, 0.5, 2, DType::f32) : Values(rows, 1);
      const Values dloss = random(averaged ? 1 : rows, 1, 2, DType::f32);
      reference::Differentiated expected = reference::cross_entropy(logits, labels, smoothing);
      double mean = 0;
      for (int row = 0; row < rows; ++row) {
        expected.y[row] *= weights[row];
        mean += expected.y[row] / rows;
        const double drow = averaged ? dloss[0] / rows : dloss[row];
        for (int c = 0; c < classes; ++c) expected.dx[row * classes + c] *= weights[row] * drow;
      }

      const LabelledLogits batch{.logits = input(logits),
                                 .labels = ints(labels),
                                 .weights = weighted ? input(weights, DType::f32) : In{},
                                 .smoothing = smoothing};
      const CrossEntropyForward forward{
          .batch = batch, .losses = output(rows, DType::f32), .mean = averaged ? output(1, DType::f32) : Out{}};
      run(forward);
      expect("losses", forward.losses, expected.y);
      if (averaged) expect("mean", forward.mean, {mean});
      const CrossEntropyBackward backward{batch, input(dloss, DType::f32), sink(rows * classes)};
      run(backward);
      expect("dlogits", backward.dlogits, expected.dx);
    }
  }
}

TEST_P(KernelTest, ALabelOutsideTheClassesGivesNanUnlessItHasNoWeight) {
  const CrossEntropyForward call{
      .batch = {.logits = input({1, 2, 3, 4}), .labels = ints({2, -1}), .weights = input({1, 0}, DType::f32)},
      .losses = state({7, 7})};
  run(call);
  EXPECT_TRUE(std::isnan(read(call.losses)[0]));
  EXPECT_EQ(read(call.losses)[1], 0);
}

TEST_P(KernelTest, AccuracyGivesTiesToTheFirstClass) {
  for (const auto& [rows, classes] : {std::pair(1, 1), {77, 3}, {40, 70}}) {
    Values logits(rows * classes);
    for (double& logit : logits) logit = random_int(0, classes / 2);  // so few values that many rows tie
    std::vector<int> labels(rows);
    double right = 0;
    for (int row = 0; row < rows; ++row) {
      const auto first = logits.begin() + row * classes;
      const auto best = static_cast<int>(std::max_element(first, first + classes) - first);
      const auto tied = static_cast<int>(std::find(first + best + 1, first + classes, first[best]) - first);
      labels[row] = std::array{best, tied, random_int(-1, classes)}[row % 3];
      right += labels[row] == best ? 1 : 0;
    }
    const Accuracy call{{.logits = input(logits), .labels = ints(labels)}, output(1, DType::f32)};
    run(call);
    expect("share", call.share, {right / rows});
  }
}

TEST_P(KernelTest, AccuracyCountsARowWithANanAsWrong) {
  const Accuracy call{{.logits = input({NAN, 0, 1, NAN, 1, 0}), .labels = ints({0, 0, 0})}, output(1, DType::f32)};
  run(call);
  expect("share", call.share, {1.0 / 3});
}

}  // namespace
}  // namespace infoflow::kernels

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
    SCOPED_TRACE(classes);
    const Values logits = random(rows * classes, scale);
    std::vector<int> labels(rows);
    for (int& label : labels) label = random_int(0, classes - 1);
    const reference::Differentiated expected = reference::cross_entropy(logits, labels);
    const CrossEntropyForward forward{input(logits), ints(labels), output(1, DType::f32)};
    run(forward);
    expect("loss", forward.loss, expected.y);
    const CrossEntropyBackward backward{forward.logits, forward.labels, input({2}, DType::f32), sink(rows * classes)};
    run(backward);
    expect("dlogits", backward.dlogits, scaled(expected.dx, 2));
  }
}

TEST_P(KernelTest, ALabelOutsideTheClassesGivesNan) {
  const CrossEntropyForward call{input({1, 2}), ints({2}), state({0})};
  run(call);
  EXPECT_TRUE(std::isnan(read(call.loss)[0]));
}

}  // namespace
}  // namespace infoflow::kernels

// Heads that cross-validate, on labels that are spread over many groups, with one image in each.
#include <random>

#include "ifm/analysis/field_fit.h"
#include "ifm/analysis/proportion.h"
#include "ifm/methods/refit.h"
#include "tests/support.h"

namespace infoflow {
namespace {

// The cue is far louder than the class.
class World {
 public:
  World(int classes, int cues, unsigned seed) : classes_(classes), cues_(cues), random_(seed) {
    directions_.resize(count_elements({classes + cues, kColumns}));
    for (float& value : directions_) value = normal_(random_) / 8;
  }

  // With `is_aligned`, each cue goes with one class. Otherwise the rows go through all groups in turn.
  Embedded draw(int rows, bool is_aligned = false) {
    Embedded drawn{.features = {.columns = kColumns}};
    for (int row = 0; row < rows; ++row) {
      const int label = row % classes_;
      const int cue = is_aligned ? row % cues_ : row / classes_ % cues_;
      drawn.examples.push_back({.label = label, .cue = cue});
      for (int column = 0; column < kColumns; ++column) {
        drawn.features.values.push_back(3.5F * directions_[label * kColumns + column] +
                                        20 * directions_[(classes_ + cue) * kColumns + column] + normal_(random_));
      }
    }
    return drawn;
  }

 private:
  static constexpr int kColumns = 64;

  int classes_, cues_;
  std::mt19937 random_;
  std::normal_distribution<float> normal_;
  std::vector<float> directions_;
};

double accuracy_of(const LinearHead& head, const Embedded& test) {
  Proportion right;
  const std::vector<int> guesses = head.guesses(test.features, {});
  for (std::size_t row = 0; row < guesses.size(); ++row) right.add(guesses[row] == test.examples[row].label);
  return right.value();
}

TEST(TinyGroups, DoNotChooseARepairsShareOrPenalty) {
  const Watch watch;
  for (const unsigned seed : {1, 2, 3}) {
    World world(2, 20, seed);
    const Embedded old = world.draw(400, true);
    const FieldFit fitter(world.draw(40), 40, old, 2, {}, watch);
    EXPECT_TRUE(fitter.has_tiny_groups());
    const auto [head, share] = fitter.fit();
    EXPECT_EQ(std::pair(share, head.penalty), std::pair(0.9, 0.01));
    EXPECT_GT(accuracy_of(head, world.draw(1000)), 0.85);
    EXPECT_FALSE(FieldFit(world.draw(200), 200, old, 2, {}, watch).has_tiny_groups());
    EXPECT_FALSE(FieldFit(world.draw(8), 8, old, 2, {}, watch).has_tiny_groups());
  }
}

// Its penalties are all weak enough that even a misled choice among them does no harm.
TEST(TinyGroups, CostARobustHeadNextToNothing) {
  constexpr int kSeeds = 5;
  for (const auto& [classes, cues] : {std::pair(2, 20), {10, 10}}) {
    std::map<double, double> leads;  // of each fixed penalty
    for (int seed = 0; seed < kSeeds; ++seed) {
      World world(classes, cues, seed);
      const Embedded few = world.draw(classes * cues);
      const Embedded test = world.draw(1000);
      const FitRequest request{
          .labels = few.labels(), .weights = std::vector(few.examples.size(), 1.0F), .classes = classes};
      const LinearFit fit(few.features, {});
      const Trial trial = cross_validate(
          fit, request, {.penalties = {0.6, 0.2, 0.06, 0.02, 0.002}, .weights = request.weights, .slack = 0.01});
      const double chosen = accuracy_of(fit_levelled(fit, request, trial), test);
      for (const LinearHead& head : fit.path(request, {1, 0.1, 0.01, 0.001})) {
        leads[head.penalty] += (accuracy_of(head, test) - chosen) / kSeeds;
      }
    }
    EXPECT_THAT(leads, testing::Each(testing::Pair(testing::_, testing::Lt(0.025)))) << classes << " classes";
  }
}

}  // namespace
}  // namespace infoflow

#include "ifm/analysis/diagnosis.h"

#include <random>

#include "ifm/analysis/softmax.h"
#include "ifm/run/guesses_file.h"
#include "tests/support.h"

namespace infoflow {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::FieldsAre;

TEST(Softmax, HugeLogitsDoNotOverflow) {
  const std::array logits{1000.0F, 1001.0F, -1000.0F};
  EXPECT_THAT(softmax(logits), ElementsAre(DoubleNear(0.2689414214, 1e-9), DoubleNear(0.7310585786, 1e-9), 0));
}

// Its ends are the two probabilities from which the share lies just so many of their own deviations.
TEST(WilsonInterval, SolvesTheScoreTestsEquation) {
  for (const int trials : {1, 2, 7, 100, 5794}) {
    for (const int hits : {0, 1, trials / 3, trials}) {
      const Proportion right{.hits = hits, .trials = trials};
      const auto [low, high] = right.interval();
      EXPECT_TRUE(low >= 0 && low <= right.value() && right.value() <= high && high <= 1 && low < high);
      for (const double end : {low, high}) {
        EXPECT_NEAR(std::pow(right.value() - end, 2), 3.841458821 * end * (1 - end) / trials, 1e-9);
      }
    }
  }
  EXPECT_THAT(Proportion().interval(), FieldsAre(0, 1));
}

const std::vector<Outcome> kOutcomes{
    {.label = 0, .cue = 0, .guess = 0, .confidence = 1},    {.label = 0, .cue = 1, .guess = 1, .confidence = 0.9},
    {.label = 0, .cue = 1, .guess = 1, .confidence = 0.95}, {.label = 1, .cue = 0, .guess = 1, .confidence = 0.5},
    {.label = 1, .cue = 0, .guess = 2, .confidence = 0.4},  {.label = 0, .cue = 0, .guess = 1, .confidence = 0.55}};

TEST(Diagnosis, CountsASmallTestAsOneWouldOnPaper) {
  const Diagnosis found = diagnose(kOutcomes, 3);
  EXPECT_THAT(found.right, FieldsAre(2, 6));
  EXPECT_DOUBLE_EQ(found.commonest_share, 4.0 / 6);
  EXPECT_THAT(found.by_class, ElementsAre(FieldsAre(1, 4), FieldsAre(1, 2), FieldsAre(0, 0)));
  EXPECT_THAT(found.by_group.at({0, 1}), FieldsAre(0, 2));
  EXPECT_THAT(found.confusions,
              ElementsAre(FieldsAre(0, 1, 3), FieldsAre(0, 0, 1), FieldsAre(1, 1, 1), FieldsAre(1, 2, 1)));
  EXPECT_THAT(found.calibration.bins[9], FieldsAre(FieldsAre(1, 3), DoubleNear(0.95, 1e-12)));
  EXPECT_NEAR(found.calibration.confidence, 4.3 / 6, 1e-12);
  EXPECT_NEAR(found.calibration.error, (1.85 + 0.05 + 0.4) / 6, 1e-12);
  EXPECT_THAT(confident_errors(kOutcomes, 3), ElementsAre(2, 1, 5));
  EXPECT_THAT(confident_errors(kOutcomes, 10), ElementsAre(2, 1, 5, 4));
}

TEST(Diagnosis, ACalibratedModelHasTheErrorThatChanceGivesAndABoastfulOneItsExcess) {
  constexpr int kDraws = 100;
  std::mt19937 random(1);
  const auto draw = [&](double excess) {
    std::vector<Outcome> outcomes(1000);
    for (Outcome& outcome : outcomes) {
      outcome.confidence = std::uniform_real_distribution(0.3, 1.0)(random);
      outcome.guess = std::bernoulli_distribution(outcome.confidence - excess)(random) ? 0 : 1;
    }
    return diagnose(outcomes, 2).calibration;
  };
  double ratio = 0;
  for (int index = 0; index < kDraws; ++index) {
    const Calibration honest = draw(0);
    ratio += honest.error / honest.error_by_chance / kDraws;
  }
  EXPECT_NEAR(ratio, 1, 0.1);
  EXPECT_NEAR(draw(0.2).error, 0.2, 0.04);
}

TEST(Diagnosis, ValidationIsFarBetterOnlyByALeadThatIsLargeAndSure) {
  EXPECT_TRUE(is_far_better(Proportion::near(0.99, 200), Proportion::near(0.88, 650)));
  EXPECT_FALSE(is_far_better(Proportion::near(0.88, 650), Proportion::near(0.99, 200)));
  EXPECT_FALSE(is_far_better(Proportion::near(1, 10), Proportion::near(0.8, 20)));
  EXPECT_FALSE(is_far_better(Proportion::near(0.92, 100'000), Proportion::near(0.9, 100'000)));
  EXPECT_FALSE(is_far_better({}, Proportion::near(0.5, 100)));
}

TEST(GuessesFile, KeepsEachOutcomeAndRefusesImpossibleOnes) {
  const ScratchFolder scratch;
  const Path folder = scratch / "run";
  create_folder(folder);
  EXPECT_THAT(read_guesses_file(folder, "last", 3), testing::IsEmpty());
  write_guesses_file(folder, {.weights = {{.name = "last", .test = {.outcomes = kOutcomes}}}});
  const std::vector<Outcome> read = read_guesses_file(folder, "last", 3);
  ASSERT_EQ(read.size(), kOutcomes.size());
  for (std::size_t id = 0; id < read.size(); ++id) {
    const auto& [label, cue, guess, confidence] = kOutcomes[id];
    EXPECT_THAT(read[id], FieldsAre(label, cue, guess, confidence));
  }
  EXPECT_THAT(read_guesses_file(folder, "best-accuracy", 3), testing::IsEmpty());
  EXPECT_THAT([&] { read_guesses_file(folder, "last", 2); }, fails_with("guesses.json is damaged"));
  write_file(folder / kGuessesFile, R"({"format":1,"label":[0,0],"cue":[0],"test":{"last":{"guess":[0]}}})");
  EXPECT_THAT([&] { read_guesses_file(folder, "last", 2); }, fails_with("delete it"));
}

}  // namespace
}  // namespace infoflow

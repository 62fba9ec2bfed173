#include <algorithm>
#include <random>

#include "ifm/analysis/scenes.h"
#include "ifm/methods/refit.h"
#include "ifm/methods/scenes.h"
#include "tests/support.h"

namespace infoflow {
namespace {

using testing::HasSubstr;

struct World {
  int classes = 2, rows = 600;
  double agreement = 0.9;         // the share of rows that have their own class's scene
  double subject = 2, scene = 6;  // how clearly each shows
  double echo = 0;                // how much of the subject is in the scene's features
};

struct Sample {
  FeatureTable features, scenes;
  FitRequest request;
  std::vector<int> places;
};

// As in a transformer, the first half of the features has the subject and the scene, and the second mostly the subject.
Sample sample(const World& world, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution normal;
  const int width = 2 * world.classes;
  Sample result{
      .features = {.columns = 2 * width}, .scenes = {.columns = width}, .request = {.classes = world.classes}};
  for (int row = 0; row < world.rows; ++row) {
    const int label = row % world.classes;
    const int other = (label + 1 + static_cast<int>(random() % (world.classes - 1))) % world.classes;
    const int place = row < world.agreement * world.rows ? label : other;
    std::vector<double> subject(width);
    std::vector<double> scene(width);
    for (int index = 0; index < world.classes; ++index) {
      subject[index] = (index == label ? world.subject : 0) + normal(random);
      scene[world.classes + index] = (index == place ? world.scene : 0) + normal(random);
    }
    const auto add = [&](FeatureTable& table, double subject_share, double scene_share) {
      for (int index = 0; index < width; ++index) {
        const double value = subject_share * subject[index] + scene_share * scene[index] + normal(random) / 2;
        table.values.push_back(static_cast<float>(value));
      }
    };
    add(result.features, 1, 1);
    add(result.features, 1, 0.05);
    add(result.scenes, world.echo, 1);
    result.request.labels.push_back(label);
    result.places.push_back(place);
  }
  result.request.weights.assign(world.rows, 1);
  return result;
}

double share_equal(const std::vector<int>& guesses, const std::vector<int>& truth) {
  return std::inner_product(guesses.begin(), guesses.end(), truth.begin(), 0.0, std::plus(), std::equal_to()) /
         static_cast<double>(truth.size());
}

class RobustHeads : public DeviceTest {
 protected:
  SceneHead robust(const Sample& data) const {
    return fit_against_scenes(
        {.features = data.features, .scenes = data.scenes, .subject_columns = data.scenes.columns, .device = device},
        data.request);
  }
  LinearHead plain(const Sample& data) const { return LinearFit(data.features, device)(data.request); }
  // On new rows, none of which has its own class's scene.
  double shifted_accuracy(const LinearHead& head, World world) const {
    world.agreement = 0;
    world.rows = 1000;
    const Sample test = sample(world, 99);
    return share_equal(head.guesses(test.features, device), test.request.labels);
  }
};
ON_EACH_DEVICE(RobustHeads);

TEST_P(RobustHeads, TheScenesGuessIsThePlaceWithHonestOdds) {
  const Sample data = sample({.classes = 3}, 1);
  const SceneGuess guess = guess_from_scenes(data.scenes, data.request, device);
  EXPECT_GT(share_equal(guess.classes, data.places), 0.98);
  double confidence = 0;
  for (int row = 0; row < 600; ++row) confidence += std::exp(std::ranges::max(guess.log_probabilities.row(row))) / 600;
  EXPECT_NEAR(confidence, 0.9, 0.05);
}

TEST_P(RobustHeads, DiscountingTheSceneBeatsThePlainHead) {
  for (const World& world :
       {World{.agreement = 0.93, .subject = 1.5}, {.classes = 20, .rows = 400, .subject = 3, .scene = 10}}) {
    for (const unsigned seed : {1, 2}) {
      const Sample data = sample(world, seed);
      const SceneHead result = robust(data);
      EXPECT_THAT(result.finding, HasSubstr("so the head discounts it"));
      EXPECT_GT(shifted_accuracy(result.head, world), shifted_accuracy(plain(data), world) + 0.15) << world.classes;
    }
  }
}

TEST_P(RobustHeads, WithNoCounterexamplesTheHeadFavoursTheSubject) {
  const World world{.classes = 4, .agreement = 1};
  const Sample data = sample(world, 1);
  const SceneHead result = robust(data);
  EXPECT_THAT(result.finding, HasSubstr("favours the subject"));
  EXPECT_GT(shifted_accuracy(result.head, world), shifted_accuracy(plain(data), world) + 0.3);
}

TEST_P(RobustHeads, ASceneThatOnlyEchoesTheSubjectCostsNothing) {
  const World world{.classes = 4, .scene = 0, .echo = 1};
  for (const unsigned seed : {1, 2, 3}) {
    const Sample data = sample(world, seed);
    EXPECT_GT(shifted_accuracy(robust(data).head, world), shifted_accuracy(plain(data), world) - 0.015) << seed;
  }
}

TEST_P(RobustHeads, TinyAbsentAndBlankCasesGiveFiniteHeads) {
  for (const int rows : {1, 2, 3, 9, 11, 40}) {
    for (const bool is_blank : {false, true}) {
      Sample data = sample({.rows = rows}, 1);
      data.request.classes = 4;
      data.request.labels.back() = 2;
      if (is_blank) std::ranges::fill(data.scenes.values, 1.0F);
      const FeatureTable logits = robust(data).head.logits(data.features, device);
      EXPECT_TRUE(std::ranges::all_of(logits.values, [](float logit) { return std::isfinite(logit); })) << rows;
    }
  }
  Sample data = sample({}, 1);
  data.scenes = {};
  EXPECT_THAT(robust(data).finding, HasSubstr("does not tell a scene"));
}

TEST_P(RobustHeads, LevellingMakesAHardClassAsRightAsAnEasyOne) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  FeatureTable table{.columns = 1};
  FitRequest request{.weights = std::vector(2000, 1.0F), .classes = 2};
  for (int row = 0; row < 2000; ++row) {
    request.labels.push_back(row % 2);
    table.values.push_back(row % 2 == 0 ? 0.6F * normal(random) : 2 + 2 * normal(random));
  }
  const auto gap = [&](const LinearHead& head) {
    return std::abs(std::ranges::count(head.guesses(table, device), 1) - 1000);
  };
  const LinearFit fit(table, device);
  const Trial trial = cross_validate(fit, request, {.penalties = {0.1}, .weights = request.weights});
  EXPECT_LT(gap(fit_levelled(fit, request, trial)), gap(fit.path(request, {trial.penalty})[0]) / 2);
}

}  // namespace
}  // namespace infoflow

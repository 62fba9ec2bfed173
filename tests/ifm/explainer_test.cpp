#include "ifm/analysis/explainer.h"

#include <numeric>

#include "ifm/analysis/heat.h"
#include "ifm/analysis/inspection.h"
#include "ifm/analysis/predictor.h"
#include "ifm/analysis/probe.h"
#include "ifm/run/guesses_file.h"
#include "tests/image_folders.h"
#include "tests/runs.h"

namespace infoflow {
namespace {

struct Spot {
  int y = 0, x = 0;
};

Spot peak_of(const HostTensor& heat) {
  const auto peak =
      std::ranges::max_element(heat.values, {}, [](float value) { return std::isnan(value) ? -1 : value; });
  const auto index = static_cast<int>(peak - heat.values.begin());
  return {.y = index / heat.shape[1], .x = index % heat.shape[1]};
}

// Lights one channel of a square around the spot.
void stamp(Image& image, Spot centre, int reach, int channel) {
  for (int y = std::max(0, centre.y - reach); y <= std::min(image.height - 1, centre.y + reach); ++y) {
    for (int x = std::max(0, centre.x - reach); x <= std::min(image.width - 1, centre.x + reach); ++x) {
      image.pixels[3 * (y * image.width + x) + channel] = 255;
    }
  }
}

// The map is what the model would see of the red channel, so its heat must come back to the same place.
TEST(Heat, LiesWhereThePreprocessingTookThePixelsFrom) {
  std::mt19937 random(1);
  const auto between = [&](int least, int most) { return std::uniform_int_distribution(least, most)(random); };
  int unseen = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const Preprocessing input{.size = 32,
                              .resize = between(32, 45),
                              .fit = trial % 2 == 0 ? Preprocessing::Fit::centre : Preprocessing::Fit::stretch};
    Image image{.height = between(60, 150), .width = between(60, 150)};
    image.pixels.resize(count_elements({image.height, image.width, 3}));
    const Spot spot{.y = between(2, image.height - 3), .x = between(2, image.width - 3)};
    stamp(image, spot, 1, 0);
    const Tensor seen = model_input({{decode_square(encode_png(image), input)}}, input, {});
    const HostTensor map = split_by_image(affine(slice(seen, -1, 0, 1), 1, 1))[0];
    const HostTensor heat = heat_over(image, map, input);
    ASSERT_EQ(heat.shape, (Shape{image.height, image.width}));
    const bool is_seen = !std::isnan(heat.values[spot.y * image.width + spot.x]);
    const bool shows = std::ranges::max(map.values) > 1e-3;
    EXPECT_TRUE(shows || !is_seen) << trial;
    unseen += is_seen ? 0 : 1;
    if (!shows) continue;
    // One cell, or two if the spot is just outside and only its blur shows.
    const double cells = (is_seen ? 1.0 : 2.0) / input.resize;
    EXPECT_NEAR(peak_of(heat).y, spot.y, cells * image.height + 1) << trial;
    EXPECT_NEAR(peak_of(heat).x, spot.x, cells * image.width + 1) << trial;
  }
  EXPECT_GT(unseen, 50);
  EXPECT_LT(unseen, 150);
}

TEST(Heat, IsZeroWhereTheMapSpeaksAgainstTheClassUnlessAllOfItDoes) {
  const auto heat_of = [](const std::vector<float>& map) {
    return heat_over({.height = 1, .width = 3}, {.shape = {1, 3}, .values = map}, {}).values;
  };
  EXPECT_THAT(heat_of({-4, 1, 2}), testing::ElementsAre(0, 0.5, 1));
  EXPECT_THAT(heat_of({-3, -2, -1}), testing::ElementsAre(0, 0.5, 1));
  EXPECT_THAT(heat_of({5, 5, 5}), testing::Each(0));
}

// Dark noise. The class 1 has a small red square anywhere on it.
class PlantedCue : public testing::Test, protected Runs {
 protected:
  struct Planted {
    Explainer::Question question;
    Spot spot;
  };

  static Planted plant(int side, int seed) {
    std::mt19937 random(seed);
    std::uniform_int_distribution place(side / 8, side - 1 - side / 8);
    Planted planted{.question = {.square = tinted_noise(-1, seed, side, side), .label = seed % 2},
                    .spot = {.y = place(random), .x = place(random)}};
    if (planted.question.label == 1) stamp(planted.question.square, planted.spot, side / 10, 0);
    return planted;
  }

  StoredRun train_on(int side, const Overrides& flags) {
    const Path data = folder / fmt::format("data{}", side);
    if (!std::filesystem::exists(data)) {
      for (int seed = 0; seed < 160; ++seed) {
        write_image(data / fmt::format("{}/{}.png", seed % 2, seed), plant(side, seed).question.square);
      }
    }
    const Overrides machine{{"device", "cpu"}, {"precision", "fp32"}, {"cache", folder / "cache"}};
    const std::string name = flags.at("model");
    train_into(name, merged(merged(machine, {{"data", data}, {"size", std::to_string(side)}}), flags));
    return {folder / name, machine};
  }

  // Out of 20. By chance it would be about 3.
  static int peaks_on_the_cue(const StoredRun& run, const std::string& weights) {
    const Explainer explainer(run, weights);
    const Preprocessing& input = explainer.schema().input;
    int hits = 0;
    for (int seed = 1001; seed < 1040; seed += 2) {
      const auto [question, spot] = plant(input.size, seed);
      const Spot peak = peak_of(heat_over(question.square, explainer.activation_maps({&question, 1})[0], input));
      hits += std::max(std::abs(peak.y - spot.y), std::abs(peak.x - spot.x)) <= input.size * 3 / 16 ? 1 : 0;
    }
    return hits;
  }

  static Overrides briefly(const std::string& model) {
    return {{"model", model}, {"width", "4"},         {"method", "erm"},         {"steps", "40"},
            {"batch", "16"},  {"optimizer", "adamw"}, {"learning-rate", "0.01"}, {"flip", "false"},
            {"shift", "0"},   {"erase", "0"},         {"validations", "1"}};
  }
};

TEST_F(PlantedCue, IsThePeakOfEachConvolutionalModelsMap) {
  for (const char* model : {"cnn4", "resnet9", "resnet18", "vgg11"}) {
    EXPECT_GE(peaks_on_the_cue(train_on(32, briefly(model)), kLastWeights), 17) << model;
  }
}

TEST_F(PlantedCue, IsThePeakOfABijectionsMapAlsoInBf16) {
  train_on(16, merged(briefly("fi-revnet"), {{"width", "8"}, {"steps", "150"}}));
  const StoredRun run(folder / "fi-revnet", {{"device", "cpu"}, {"precision", "bf16"}});
  EXPECT_GE(peaks_on_the_cue(run, kLastWeights), 17);
}

TEST_F(PlantedCue, IsThePeakOfAFrozenTransformersMapWithEachOfItsHeads) {
  const StoredRun run = train_on(98, {{"model", "dinov2-small"},
                                      {"init", "none"},
                                      {"width", "32"},
                                      {"depth", "1"},
                                      {"pooling", "mean"},
                                      {"freeze", "all"},
                                      {"method", "scenes"}});
  probe(run, *run.open_own_data(context), {.layers = {"block1"}, .budgets = {16}, .repair_budget = 16});
  for (const char* weights : {kLastWeights, "last.plain-head", kRepairedWeights}) {
    EXPECT_GE(peaks_on_the_cue(run, weights), 17) << weights;
  }
}

// With a head on the last map, the cells and the bias are the whole of the logit.
TEST_F(PlantedCue, AMapAddsUpToTheLogitOfTheHeadThatWasAsked) {
  const StoredRun run =
      train_on(112, {{"model", "cnn4"}, {"width", "2"}, {"method", "dual"}, {"steps", "2"}, {"batch", "4"}});
  const Network network = run.network(run.read(kLastWeights), run.schema());
  const Explainer::Question question = plant(112, 1001).question;
  for (const auto& [weights, head] : {std::pair("last", ""), {"last.texture-head", "texture"}}) {
    const HostTensor map = Explainer(run, weights).activation_maps({&question, 1})[0];
    EXPECT_EQ(map.shape, (Shape{7, 7}));
    const std::vector<float> bias = network.head(head).bias.to_floats();
    double log_odds = NAN;
    Predictor(run, {.weights = weights}).predict_images({&question.square, 1}, [&](const Prediction& prediction) {
      log_odds = std::log(prediction.probabilities[1] / prediction.probabilities[0]);
    });
    EXPECT_NEAR(2 * std::accumulate(map.values.begin(), map.values.end(), 0.0) + bias[1] - bias[0], log_odds, 1e-4);
  }
}

// Each picture is sent through the model again here, as a report does not.
TEST_F(PlantedCue, TheErrorsThatAreShownAreTheImagesThatTheTestGotWrong) {
  const StoredRun stored = train_on(32, merged(briefly("cnn4"), {{"steps", "1"}, {"learning-rate", "0.0001"}}));
  const std::vector<Outcome> outcomes = read_guesses_file(stored.folder(), kLastWeights, 2);
  for (const char* resident : {"1000", "0"}) {
    const StoredRun run(stored.folder(), {{"device", "cpu"}, {"resident-mb", resident}});
    const Inspection found = inspect(run, *run.open_own_data(context), kLastWeights, outcomes);
    ASSERT_GE(found.errors.size(), 2);
    const Predictor predictor(run, {.weights = kLastWeights});
    for (const Specimen& error : found.errors) {
      EXPECT_NE(error.outcome.guess, error.outcome.label);
      EXPECT_LE(error.outcome.confidence, found.errors[0].outcome.confidence);
      double confidence = 0;
      predictor.predict_images({&error.image, 1},
                               [&](const Prediction& each) { confidence = each.probabilities[error.outcome.guess]; });
      EXPECT_NEAR(confidence, error.outcome.confidence, 1e-5);
    }
  }
}

TEST_F(PlantedCue, PixelsInMemoryArePredictedAsTheirFilesAre) {
  const StoredRun run = train_on(32, merged(briefly("cnn4"), {{"steps", "2"}, {"fit", "centre"}, {"crop", "0.8"}}));
  std::vector<Image> images;
  std::vector<Path> files;
  for (int index = 0; index < 3; ++index) {
    images.push_back(tinted_noise(index, index, 30 + 9 * index, 50));
    files.push_back(folder / fmt::format("{}.png", index));
    write_image(files.back(), images.back());
  }
  const Predictor predictor(run, {});
  std::vector<Prediction> found;
  const auto keep = [&](const Prediction& each) { found.push_back(each); };
  predictor.predict(files, keep);
  predictor.predict_images(images, keep);
  ASSERT_EQ(found.size(), 6);
  for (int index = 0; index < 3; ++index) {
    EXPECT_EQ(found[3 + index].index, index);
    EXPECT_EQ(found[3 + index].probabilities, found[index].probabilities);
    EXPECT_EQ(found[3 + index].embedding, found[index].embedding);
    EXPECT_EQ(found[index].embedding.size(), predictor.embedding_size());
  }
  images[1].pixels.pop_back();
  EXPECT_THAT([&] { predictor.predict_images(images, keep); }, fails_with("cannot have 5849 bytes"));
}

}  // namespace
}  // namespace infoflow

// --data, from the files to batches, runs and predictions.
#include <algorithm>

#include "ifm/predictor.h"
#include "ifm/probe.h"
#include "ifm/trainer.h"
#include "tests/image_folders.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class ImageFiles : public DeviceTest {
 protected:
  ImageFiles() {
    write_colour_classes(folder / "data", 20);
    context.say = [this](const std::string& text) { said.push_back(text); };
  }
  Overrides with(const Overrides& changes) const {
    return merged({{"data", folder / "data"},
                   {"cache", folder / "cache"},
                   {"size", "16"},
                   {"device", GetParam()},
                   {"precision", "fp32"},
                   {"width", "4"},
                   {"batch", "8"},
                   {"steps", "60"},
                   {"method", "erm"},
                   {"learning-rate", "0.02"},
                   {"validations", "2"}},
                  changes);
  }
  std::unique_ptr<Dataset> open(const Overrides& changes = {}) {
    return open_dataset(resolve_settings(with(changes)), {device}, context);
  }
  RunResult run(const Overrides& changes = {}, const char* name = "run") {
    TrainingObserver observer;
    return train(with(changes), folder / name, true, observer, context);
  }
  OpenRun reopen(const Overrides& changes = {}) {
    return {folder / "run", merged({{"device", GetParam()}}, changes), context};
  }

  ScratchFolder folder;
  DataContext context;
  std::vector<std::string> said;
};
ON_EACH_DEVICE(ImageFiles);

// At this size, a loader stages two steps at a time.
TEST_P(ImageFiles, StreamingGivesTheSameBatchesInAnyOrderOfSteps) {
  const Overrides large{{"size", "300"}, {"crop", "0.8"}, {"flip", "true"}};
  const auto resident = open(large);
  const auto streamed = open(merged(large, {{"resident-mb", "0"}}));
  const std::array loaders{resident->training_loader(16, 3), streamed->training_loader(16, 3)};
  const StepCounter counter(device);
  for (const int step : {5, 6, 7, 8, 0, 3}) {
    counter.set(step);
    loaders[1]->stage(step);
    const std::array batches{loaders[0]->batch(counter), loaders[1]->batch(counter)};
    EXPECT_TRUE(batches[0].images.to_floats() == batches[1].images.to_floats()) << step;
    EXPECT_EQ(batches[0].labels.to_ints(), batches[1].labels.to_ints());
  }
}

TEST_P(ImageFiles, GroupsAddUpToTheFigures) {
  // The label is the colour, but for one group, which the model must therefore get wrong.
  std::string manifest = "path,label,split,place\n";
  for (int index = 0; index < 40; ++index) {
    const char* colour = index % 2 == 0 ? "red" : "green";
    const bool odd_one = index >= 36 && index % 2 == 0;
    manifest += fmt::format("{}/{}.png,{},{},{}\n", colour, index, odd_one ? "green" : colour,
                            index < 24   ? 0
                            : index < 30 ? 1
                                         : 2,
                            odd_one ? "far" : "near");
  }
  write_file(folder / "data/metadata.csv", manifest);
  run({{"select", "worst-group"}});
  const Scores scores = RunResult::read(folder / "run").named("best-worst-group").test;
  std::vector<std::string> groups;
  groups.reserve(scores.groups.size());
  for (const GroupScore& each : scores.groups) {
    groups.push_back(fmt::format("{} {} {} {:g}", each.label, each.attributes.at("place"), each.images, each.accuracy));
  }
  EXPECT_THAT(groups, ElementsAre("green far 2 0", "green near 5 1", "red near 3 1"));
  EXPECT_THAT((std::array{scores["accuracy"], scores["mean-group"], scores["worst-group"]}),
              ElementsAre(0.8, 2.0 / 3, 0));
  EXPECT_THAT([&] { run({{"select", "digit"}}, "other"); }, fails_with<UsageError>("--select must be among"));
}

TEST_P(ImageFiles, ARunKnowsItsOwnDataAndNeverTestsOnWhatTrainedIt) {
  run();
  fs::rename(folder / "data", folder / "moved");
  EXPECT_EQ(reopen({{"data", folder / "moved"}}).data->size(Part::test), 4);
  write_colour_classes(folder / "data", 21);
  EXPECT_THAT([&] { reopen(); }, fails_with("which of them it held out"));
  EXPECT_THAT([&] { run(); }, fails_with("it had 40 images, and has 42"));
  EXPECT_THAT([&] { reopen({{"data", folder / "data"}}); }, fails_with("which of them it held out"));
  std::string relabelled = "path,label\n";
  for (int index = 0; index < 40; ++index)
    relabelled += fmt::format("{}/{}.png,{}\n", index % 2 == 0 ? "red" : "green", index, index < 20 ? "red" : "green");
  write_file(folder / "moved/other.csv", relabelled);
  EXPECT_THAT([&] { run({{"data", folder / "moved/other.csv"}}); }, fails_with("a label or the split has changed"));
  EXPECT_THAT([&] { reopen({{"data", folder / "moved/other.csv"}}); }, fails_with("which of them it held out"));
  write_file(folder / "moved/red/0.png", encode_png(tinted_noise(0, 999)));
  EXPECT_THAT([&] { run({{"data", folder / "moved"}}); }, fails_with("an image has changed"));

  // Other data may lack a class, and is tested whole.
  write_colour_classes(folder / "other", 7, 100);
  fs::remove_all(folder / "other/green");
  const GroupScore group = reopen({{"data", folder / "other"}}).evaluate().named("last").test.groups.at(0);
  EXPECT_EQ(std::tuple(group.label, group.images, group.accuracy), std::tuple("red", 7, 1.0));
  fs::rename(folder / "other/red", folder / "other/pink");
  EXPECT_THAT([&] { reopen({{"data", folder / "other"}}); }, fails_with("the class 'pink', which the run was not"));
}

TEST_P(ImageFiles, PredictionSeesWhatTestingSeesAndNeedsNoData) {
  run({{"crop", "0.8"}, {"steps", "3"}, {"learning-rate", "0.001"}});
  write_image(folder / "one/red/x.png", tinted_noise(0, 77, 45, 31));
  const OpenRun opened = reopen({{"data", folder / "one"}});
  const Tensor images = opened.data->fixed_loader({}, 1)->batch(StepCounter(device)).images;
  const std::vector<float> logits = opened.learner.model().forward(images, {}).logits.to_floats();
  fs::remove_all(folder / "data");

  std::map<std::string, double> found;
  const Predictor predictor(folder / "run", {{"device", GetParam()}}, {.weights = "last", .top = 5});
  const auto errors = predictor.predict({folder / "absent.png", folder / "one/red/x.png"}, [&](const Prediction& each) {
    EXPECT_GE(each.guesses.at(0).probability, each.guesses.at(1).probability);
    for (const Guess& guess : each.guesses) found[guess.label] += guess.probability;
  });
  EXPECT_THAT(errors, ElementsAre(HasSubstr("absent.png")));
  EXPECT_NEAR(found.at("red"), 1 / (1 + std::exp(logits[0] - logits[1])), 1e-5);
  EXPECT_NEAR(found.at("red") + found.at("green"), 1, 1e-9);
}

// 37 halves unevenly at every stage.
TEST_P(ImageFiles, EveryModelLearnsWithDualAndFlowsAndCanBeProbed) {
  for (const std::string& model : model_names()) {
    if (model == "fi-revnet") continue;
    SCOPED_TRACE(model);
    const bool is_transformer = model.starts_with("dinov2");
    run({{"model", model},
         {"size", is_transformer ? "42" : "37"},
         {"width", is_transformer ? "8" : "2"},
         {"method", "dual"},
         {"ifm-weight", "1"},
         {"steps", "2"},
         {"warmup", "0"},
         {"batch", "4"}});
    const OpenRun opened = reopen();
    const TensorMap start = export_tensors(make_model(opened.settings, opened.data->schema(), {})->parameters());
    for (const auto& [name, tensor] : start) {
      const std::vector<float>& moment = opened.checkpoint.state.at("optimizer.second." + name).values;
      EXPECT_GT(std::ranges::max(moment), 0) << "no gradient reached " << name;
    }
    const ProbeResult probed = probe(opened, {.budgets = {4}, .repair_budget = 4});
    EXPECT_EQ(probed.attributes.at(0).layers.size(), opened.learner.model().taps().size());
    EXPECT_EQ(probed.attributes[0].layers[0].points.at(0), std::pair(4, 1.0)) << "the input shows the colour";
    fs::remove_all(folder / "run");
  }
}

TEST_P(ImageFiles, InitStartsFromAFile) {
  run();
  run({{"init", folder / "run/last.safetensors"}, {"learning-rate", "0"}, {"steps", "1"}, {"seed", "5"}}, "tuned");
  const auto weight = [&](const char* name) {
    return read_safetensors(folder / name / "last.safetensors").tensors.at("head.weight");
  };
  EXPECT_TRUE(weight("run") == weight("tuned"));
}

TEST(Resizing, KeepsTheMiddleAndAveragesWhatItShrinks) {
  Image image{8, 24};
  for (int i = 0; i < 3 * 8 * 24; ++i) {
    const int x = i / 3 % 24;
    image.pixels.push_back(i % 3 == 0 ? 10 * x : i % 3 == 1 ? 200 * (x % 2) : 20 * (i / 3 / 24));
  }
  // Red is a ramp across, green has stripes too fine to keep, and blue is a ramp down, cut off at the edges.
  const Image square = central_square(image, 4);
  EXPECT_THAT(std::vector(square.pixels.begin() + 12, square.pixels.begin() + 24),
              ElementsAre(85, 100, 50, 105, 100, 50, 125, 100, 50, 145, 100, 50));
  EXPECT_THAT(central_square({1, 1, {1, 2, 3}}, 2).pixels, ElementsAre(1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3));
}

}  // namespace
}  // namespace infoflow

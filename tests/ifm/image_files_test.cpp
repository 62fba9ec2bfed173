// --data, from the files to batches, runs and predictions.
#include <algorithm>

#include "ifm/analysis/inference.h"
#include "ifm/analysis/predictor.h"
#include "ifm/analysis/probe.h"
#include "ifm/training/recipe.h"
#include "tests/image_folders.h"
#include "tests/runs.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class ImageFiles : public DeviceTest, protected Runs {
 protected:
  ImageFiles() { write_colour_classes(folder / "data", 20); }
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
                   {"model", "cnn4"},
                   {"flip", "false"},
                   {"learning-rate", "0.02"},
                   {"validations", "2"}},
                  changes);
  }
  std::unique_ptr<Dataset> open(const Overrides& changes = {}) {
    return open_dataset(resolve_recipe(with(changes)).settings, {.device = device}, context);
  }
  RunResult run(const Overrides& changes = {}, const char* name = "run", int stop_at = INT_MAX) {
    return train_into(name, with(changes), {.resume = true, .stop_at = stop_at});
  }
  StoredRun reopen(const Overrides& changes = {}) const {
    return {folder / "run", merged({{"device", GetParam()}}, changes)};
  }
  RunResult test_on(const char* data) {
    return evaluate_again("run", {{"device", GetParam()}, {"data", folder / data}});
  }
  // With the weights of "run", and no steps.
  Overrides frozen() const {
    Overrides flags = with({{"init", folder / "run/last.safetensors"}, {"freeze", "all"}});
    for (const char* name : {"batch", "steps", "learning-rate", "validations", "flip"}) flags.erase(name);
    return flags;
  }
};
ON_EACH_DEVICE(ImageFiles);

// At this size, a loader stages two steps at a time.
TEST_P(ImageFiles, StreamingGivesTheSameBatchesInAnyOrderOfSteps) {
  const Overrides large{{"size", "300"}, {"crop", "0.8"}};
  const auto resident = open(large);
  const auto streamed = open(merged(large, {{"resident-mb", "0"}}));
  const std::array loaders{resident->loader(resident->training_stream(16, 3)),
                           streamed->loader(streamed->training_stream(16, 3))};
  const StepCounter counter(device);
  for (const int step : {5, 6, 7, 8, 0, 3}) {
    counter.set(step);
    loaders[1]->stage(step);
    const std::array batches{loaders[0]->batch(counter), loaders[1]->batch(counter)};
    EXPECT_TRUE(batches[0].images.to_floats() == batches[1].images.to_floats()) << step;
    EXPECT_EQ(batches[0].labels.to_ints(), batches[1].labels.to_ints());
    const std::vector<Example> examples = resident->examples({.part = Part::train});
    std::vector<int> labels = batches[1].ids.to_ints();
    for (int& id : labels) id = examples.at(id).label;
    EXPECT_EQ(labels, batches[0].labels.to_ints());
  }
  counter.set(9);
  EXPECT_FALSE(loaders[0]->batch(counter).images.to_floats() == loaders[1]->batch(counter).images.to_floats())
      << "a step that was not staged has its images, so nothing was streamed";
}

TEST_P(ImageFiles, EachAugmentationChangesWhatIsLearned) {
  const auto head_after = [&](const char* name, const Overrides& changes) {
    run(merged({{"steps", "2"}, {"crop", "1"}, {"shift", "0"}, {"erase", "0"}}, changes), name);
    return tensors(fmt::format("{}/last.safetensors", name)).at("head.weight");
  };
  const HostTensor plain = head_after("plain", {});
  ASSERT_TRUE(head_after("again", {}) == plain);
  for (const auto& [name, value] : {std::pair("crop", "0.8"), {"flip", "true"}, {"shift", "0.2"}, {"erase", "0.3"}}) {
    EXPECT_FALSE(head_after(name, {{name, value}}) == plain) << name;
  }
}

TEST_P(ImageFiles, ResumeIsExactWhetherResidentOrStreamed) {
  const Overrides augmented{
      {"crop", "0.8"}, {"flip", "true"}, {"shift", "0.2"}, {"erase", "0.3"}, {"balance", "classes"}};
  run(augmented, "whole");
  for (const char* megabytes : {"1000", "0"}) {
    for (const int step : {7, 31}) {
      EXPECT_THAT(
          [&] {
            run(merged(augmented, {{"resident-mb", megabytes}}), "parts", step);
          },
          fails_with("stopped and saved"));
    }
    train_into("parts", {}, {.resume = true});
    expect_same_run("whole", "parts");
    fs::remove_all(folder / "parts");
  }
}

TEST_P(ImageFiles, ByDefaultImagesAreMirroredOnlyWhereThatKeepsTheirClass) {
  // Stripes, which a mirror turns from the one slant into the other, and leaves across or down.
  const auto accuracy_with = [&](const std::string& name, const std::vector<std::pair<int, int>>& directions) {
    for (int index = 0; index < 60 * std::ssize(directions); ++index) {
      const auto [across, down] = directions[index % directions.size()];
      Image image = tinted_noise(-1, index, 16, 16);
      for (int at = 0; at < 3 * 256; ++at)
        image.pixels[at] += (across * (at / 3 % 16) + down * (at / 48) + 64 + index / 7) % 4 < 2 ? 120 : 0;
      write_image(folder / name / fmt::format("{},{}/{}.png", across, down, index), image);
    }
    const Overrides flags{{"data", folder / name}, {"cache", folder / "cache"},
                          {"device", GetParam()},  {"size", "16"},
                          {"width", "8"},          {"steps", "100"}};
    return train_into(name + "-run", flags).named("last").test["accuracy"];
  };
  EXPECT_EQ(accuracy_with("straight", {{1, 0}, {0, 1}}), 1);
  EXPECT_THAT(file("straight-run/config.toml"), HasSubstr("\nflip = true"));
  EXPECT_GT(accuracy_with("slanted", {{1, 0}, {0, 1}, {1, 1}, {1, -1}}), 0.9);
  EXPECT_THAT(said, HasSubstr("Mirroring is off, because it made a trial network mistake"));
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
  EXPECT_EQ(scores["train-weighted"], 1) << "training has only the two groups that are right";
  EXPECT_THAT([&] { run({{"select", "digit"}}, "other"); }, fails_with<UsageError>("--select must be among"));
}

TEST_P(ImageFiles, BalancingGivesARareGroupItsSay) {
  // Nothing but the weights tells which class a red image is: six say "common", and two say "rare".
  std::string manifest = "path,label,split,place\n";
  for (int index = 0; index < 40; ++index) {
    write_image(folder / fmt::format("flat/{}.png", index), tinted_noise(index < 8 || index >= 32 ? 0 : 1, index));
    const char* row = index < 6    ? "common,train,red"
                      : index < 8  ? "rare,train,red"
                      : index < 32 ? "common,train,green"
                      : index < 36 ? "rare,val,red"
                                   : "rare,test,red";
    manifest += fmt::format("{}.png,{}\n", index, row);
  }
  write_file(folder / "flat/metadata.csv", manifest);
  run();
  for (const Overrides& fitting :
       {Overrides{{"penalty", "3"}}, {{"steps", "300"}, {"weight-decay", "20"}, {"learning-rate", "0.01"}}}) {
    for (const std::string balance : {"none", "classes", "groups"}) {
      const Overrides flags = merged(merged(frozen(), fitting), {{"data", folder / "flat"}, {"balance", balance}});
      const Scores scores = train_into(balance, flags).named("last").test;
      EXPECT_EQ(scores["accuracy"], balance == "none" ? 0 : 1) << balance;
      EXPECT_THAT(scores.absent_classes, ElementsAre("common"));
      fs::remove_all(folder / balance);
    }
  }
  EXPECT_THAT([&] { run({{"balance", "groups"}}, "other"); }, fails_with<UsageError>("attributes are known"));
}

TEST_P(ImageFiles, ARunKnowsItsOwnDataAndNeverTestsOnWhatTrainedIt) {
  run();
  fs::rename(folder / "data", folder / "moved");
  const auto tested = [&](const char* data) {
    const RunResult result = test_on(data);
    int images = 0;
    for (const GroupScore& group : result.named("last").test.groups) images += group.images;
    return std::pair(images, result.seen_left_out);
  };
  EXPECT_EQ(tested("moved"), std::pair(4, 0));
  write_colour_classes(folder / "data", 21);
  EXPECT_THAT([&] { reopen().open_data(context); }, fails_with("it had 40 images, and has 42"));
  EXPECT_THAT([&] { run(); }, fails_with("it had 40 images, and has 42"));
  EXPECT_EQ(tested("data"), std::pair(6, 36));

  // A copy under other names, all of which calls itself the test part.
  for (int index = 0; index < 40; ++index) {
    const char* colour = index % 2 == 0 ? "red" : "green";
    create_folder(folder / "copy/test" / colour);
    fs::copy(folder / fmt::format("moved/{}/{}.png", colour, index),
             folder / fmt::format("copy/test/{}/x{}.png", colour, 99 - index));
  }
  EXPECT_EQ(tested("copy"), std::pair(4, 36));
  write_file(folder / "moved/red/0.png", encode_png(tinted_noise(0, 999)));
  EXPECT_THAT([&] { run({{"data", folder / "moved"}}); }, fails_with("an image has changed"));

  // Other data may lack a class, and is tested whole.
  write_colour_classes(folder / "other", 7, 100);
  fs::remove_all(folder / "other/green");
  const Scores scores = test_on("other").named("last").test;
  const GroupScore& group = scores.groups.at(0);
  EXPECT_EQ(std::tuple(group.label, group.images, group.accuracy), std::tuple("red", 7, 1.0));
  EXPECT_THAT(scores.absent_classes, ElementsAre("green"));
  fs::rename(folder / "other/red", folder / "other/pink");
  EXPECT_THAT([&] { test_on("other"); }, fails_with("the class 'pink', which the run was not"));
}

TEST_P(ImageFiles, AFrozenBackboneSeesEachImageOnce) {
  run();
  std::uint64_t batches = 0;
  context.watch.progress = [&](const std::string& work, std::uint64_t, std::uint64_t) {
    batches += work.starts_with("Features") ? 1 : 0;
  };
  const auto batches_of = [&](const char* name, const Overrides& changes = {}) {
    batches = 0;
    EXPECT_EQ(train_into(name, merged(frozen(), changes)).named("last").test["accuracy"], 1) << name;
    return batches;
  };
  EXPECT_EQ(batches_of("first"), 3);
  EXPECT_EQ(batches_of("second"), 0);
  expect_same_run("first", "second");
  EXPECT_EQ(batches_of("steps", {{"steps", "50"}, {"learning-rate", "0.05"}}), 0);
  EXPECT_EQ(batches_of("bf16", {{"precision", "bf16"}}), 3);

  for (const auto& entry : fs::directory_iterator(folder / "cache")) {
    if (entry.path().extension() != ".features") continue;
    std::string bytes = read_file(entry.path());
    bytes[20] ^= 1;
    write_file(entry.path(), bytes + "cut short");
  }
  EXPECT_EQ(batches_of("damaged"), 1);
  expect_same_run("first", "damaged");
  EXPECT_EQ(batches_of("mended"), 0);

  fs::remove_all(folder / "run");
  run({{"seed", "1"}});
  EXPECT_EQ(batches_of("other-weights"), 3);
}

TEST_P(ImageFiles, PredictionSeesWhatTestingSeesAndNeedsNoData) {
  run({{"crop", "0.8"}, {"steps", "3"}, {"learning-rate", "0.001"}});
  write_image(folder / "one/red/x.png", tinted_noise(0, 77, 45, 31));
  const StoredRun opened = reopen({{"data", folder / "one"}});
  const auto data = opened.open_data(context);
  const Batch batch = data->loader(data->fixed_stream({}, 1))->batch(StepCounter(device));
  const std::vector<float> logits =
      opened.network(opened.read("last"), data->schema()).forward(batch).logits.to_floats();
  fs::remove_all(folder / "data");

  std::map<std::string, double> found;
  const Predictor predictor(reopen(), {.weights = "last", .top = 5});
  const auto errors = predictor.predict({folder / "absent.png", folder / "one/red/x.png"}, [&](const Prediction& each) {
    EXPECT_GE(each.guesses.at(0).probability, each.guesses.at(1).probability);
    for (const Guess& guess : each.guesses) found[guess.label] += guess.probability;
  });
  EXPECT_THAT(errors, ElementsAre(HasSubstr("absent.png")));
  EXPECT_NEAR(found.at("red"), 1 / (1 + std::exp(logits[0] - logits[1])), 1e-5);
  EXPECT_NEAR(found.at("red") + found.at("green"), 1, 1e-9);
}

// 37 halves unevenly at every stage.
TEST_P(ImageFiles, EveryModelGetsGradientsFromDualAndFlowsAndCanBeProbed) {
  for (const std::string& model : model_names()) {
    if (model.starts_with("fi-revnet")) continue;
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
    const StoredRun opened = reopen();
    const auto data = opened.open_data(context);
    const Network network(opened.settings(), data->schema(), {}, {});
    const TensorMap state = Checkpoint::read(folder / "run").state;
    for (const auto& [name, tensor] : export_tensors(network.model().parameters())) {
      const std::vector<float>& moment = state.at("optimizer.second." + name).values;
      EXPECT_GT(std::ranges::max(moment), 0) << "no gradient reached " << name;
    }
    const ProbeResult probed = probe(opened, *data, {.budgets = {4}, .repair_budget = 4});
    EXPECT_EQ(probed.attributes.at(0).layers.size(), network.model().taps().size());
    EXPECT_EQ(probed.attributes[0].layers[0].points.at(0), std::pair(4, 1.0)) << "the input shows the colour";
    fs::remove_all(folder / "run");
  }
}

TEST_P(ImageFiles, WeightsFromARunAreNotTestedOnWhatThatRunHasSeen) {
  run();
  write_colour_classes(folder / "more/train", 10, 100);
  write_colour_classes(folder / "more/test", 2, 200);
  fs::copy(folder / "data/red", folder / "more/test/red/old");
  const Overrides tuning{{"init", folder / "run/last.safetensors"}, {"data", folder / "more"}, {"steps", "4"}};
  EXPECT_THAT([&] { run(tuning, "tuned", 2); }, fails_with("stopped"));
  EXPECT_EQ(train_into("tuned", {}, {.resume = true}).seen_left_out, 18);
  EXPECT_EQ(evaluate_again("tuned", {{"device", GetParam()}, {"data", folder / "data"}}).seen_left_out, 36);
}

TEST_P(ImageFiles, AMethodThatTrainsTheBackboneIsRefusedAFrozenOne) {
  for (const Overrides& flags : {Overrides{{"method", "ifm"}, {"freeze", "all"}},
                                 {{"method", "ifm"}, {"freeze", "block4"}},
                                 {{"method", "dual"}, {"freeze", "block4"}},
                                 {{"method", "ifm"}, {"freeze", "block2"}, {"taps", "input,block2"}}}) {
    EXPECT_THAT([&] { run(flags); }, fails_with<UsageError>("--freeze " + flags.at("freeze")));
  }
}

TEST_P(ImageFiles, InitStartsFromAFile) {
  run();
  run({{"init", folder / "run/last.safetensors"}, {"learning-rate", "0"}, {"steps", "1"}, {"seed", "5"}}, "tuned");
  for (const char* name : {"blocks.0.conv.weight", "head.weight"}) {
    EXPECT_TRUE(tensors("run/last.safetensors").at(name) == tensors("tuned/last.safetensors").at(name)) << name;
  }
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

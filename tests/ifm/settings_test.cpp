#include "ifm/methods/flows.h"
#include "ifm/run/config_file.h"
#include "ifm/settings/descent.h"
#include "ifm/training/catalogue.h"
#include "ifm/training/recipe.h"
#include "tests/support.h"

namespace infoflow {
namespace {

using testing::HasSubstr;
using testing::IsSupersetOf;

const DataFacts kPhotographs{.natural = true, .side = 65, .training_images = 5000};
const DataFacts kThumbnails{.natural = true, .side = 64, .training_images = 5000};

Overrides values_of(const Settings& settings) {
  Overrides values;
  for (const auto& [name, entry] : settings.entries) values[name] = entry.text;
  return values;
}

Overrides resolved(const Overrides& flags, const DataFacts& facts = {}) {
  return values_of(resolve_recipe(facts.natural ? merged({{"data", "photos"}}, flags) : flags, facts).settings);
}

auto has(const Overrides& values) { return IsSupersetOf(values); }

Settings from_file(const std::string& text, const Overrides& flags = {}) {
  const ScratchFolder folder;
  write_file(folder / "config.toml", text);
  return config_under(folder / "config.toml", flags);
}

TEST(Settings, SurviveTheirFileWhateverTheText) {
  const Overrides typed{{"mnist", "a \"b\"\\c\n#é'"}, {"textures", "d,e\xff\x7f"}, {"learning-rate", "1e-7"},
                        {"critic", "5, 6"},           {"taps", "input,block2"},    {"graph", "false"}};
  const Settings settings = resolve_recipe(typed).settings;
  const Settings read = from_file(to_toml(settings));
  EXPECT_EQ(values_of(read), values_of(settings));
  EXPECT_THAT(values_of(read),
              has({{"mnist", typed.at("mnist")}, {"textures", typed.at("textures")}, {"critic", "5,6"}}));
  for (const auto& [name, entry] : read.entries)
    EXPECT_EQ(entry.origin == Origin::stored, typed.contains(name)) << name;
}

TEST(Settings, AFileFromAWindowsEditorReadsTheSame) {
  EXPECT_EQ(values_of(from_file("\xef\xbb\xbf# mine\r\nsteps = 1_000\r\n\r\nmethod = 'erm'")),
            (Overrides{{"steps", "1000"}, {"method", "erm"}}));
}

TEST(Settings, DefaultFlowWeightsGoWithTheDefaultFlows) {
  EXPECT_THAT(resolved({}), has({{"taps", "block2,block3,block4"}, {"flow-weights", "1,0.35"}}));
  EXPECT_EQ(resolved({{"taps", "input,block2"}}).at("flow-weights"), "");
  EXPECT_EQ(resolved({{"model", "fi-revnet"}}).at("flow-weights"), "");
}

// With a larger decay, the head's factor would keep it from learning at all.
TEST(Settings, TheHeadsStrongerDecayGoesOnlyWithTheDefaultDecay) {
  EXPECT_EQ(resolved({}).at("decay-factors"), "head=50");
  EXPECT_EQ(resolved({{"weight-decay", "0.15"}}).at("decay-factors"), "");
}

TEST(Settings, TheFlowsWeightRisesThroughARunOfAnyLength) {
  EXPECT_EQ(resolved({{"steps", "77"}}).at("ifm-warmup"), "77");
}

TEST(Settings, TheNuisanceClassifierFollowsTheModelAndBringsItsDefaults) {
  EXPECT_THAT(resolved({{"method", "ice"}}), has({{"nuisance-classifier", "pooled"}, {"critic-rate", "0.02"}}));
  for (const auto& [name, value] : {std::pair("model", "fi-revnet"), {"nuisance-classifier", "flat"}}) {
    EXPECT_THAT(resolved({{"method", "ice"}, {name, value}}),
                has({{"nuisance-classifier", "flat"}, {"nuisance-weight", "5"}, {"critic-rate", "0.0001"}}));
  }
}

TEST(Settings, TheLibrarysFlowIsThePublishedOne) {
  const FlowOptions library;
  EXPECT_EQ(std::tuple(library.objective, library.critic, library.reach), std::tuple("dv", std::vector{64}, 0.03));
  EXPECT_THAT(resolved({{"objective", "dv"}}), has({{"critic", "64"}, {"reach", "0.03"}, {"samples", "16"}}));
}

TEST(Settings, WrongValuesAreNamed) {
  for (const auto& [name, value] : {std::pair("steps", "0"),
                                    {"steps", "1.5"},
                                    {"steps", ""},
                                    {"warmup", "5%"},
                                    {"batch", "99999999999"},
                                    {"ifm-weight", "nan"},
                                    {"ifm-weight", "1,5"},
                                    {"objective", "mine"},
                                    {"critic", "64,,8"},
                                    {"graph", "maybe"},
                                    {"stepz", "1"}}) {
    const Overrides wrong{{name, value}};
    EXPECT_THAT([&] { resolved(wrong); }, fails_with<UsageError>(name)) << value;
  }
  EXPECT_THAT([] { resolved({{"steps", "5"}, {"epochs", "1"}}); }, fails_with<UsageError>("not both"));
  EXPECT_THAT([] { from_file("steps = "); }, fails_with("is not valid TOML"));
  EXPECT_THAT([] { from_file("format = 3"); }, fails_with("use a newer ifm"));
}

TEST(Settings, OneThatWouldHaveNoEffectIsRefusedByName) {
  struct Case {
    Overrides others;
    std::string name, value, cause;
    DataFacts facts;
  };
  const Overrides solved{{"method", "erm"}, {"freeze", "all"}, {"solver", "lbfgs"}};
  for (const Case& each : std::vector<Case>{
           {.others = {{"method", "erm"}}, .name = "critic", .value = "64", .cause = "with --method erm"},
           {.others = {{"method", "erm"}}, .name = "logit-penalty", .value = "1", .cause = "it is for sd"},
           {.others = {{"method", "dual"}}, .name = "samples", .value = "4", .cause = "--ifm-weight is 0"},
           {.others = {{"objective", "infonce"}}, .name = "reach", .value = "0", .cause = "infonce"},
           {.others = {{"shortcut", "colour"}}, .name = "texture-index", .value = "1", .cause = "--shortcut is colour"},
           {.name = "depth", .value = "2", .cause = "--model is cnn4"},
           {.name = "flip", .value = "true", .cause = "needs --data"},
           {.name = "texture-index", .value = "1", .cause = "does not go with --data", .facts = kThumbnails},
           {.others = {{"method", "erm"}}, .name = "penalty", .value = "1", .cause = "not frozen"},
           {.others = solved, .name = "epochs", .value = "3", .cause = "no steps", .facts = kPhotographs}}) {
    const auto resolve = [&] { resolved(merged(each.others, {{each.name, each.value}}), each.facts); };
    EXPECT_THAT(resolve, fails_with<UsageError>("--" + each.name + ' '));
    EXPECT_THAT(resolve, fails_with<UsageError>(each.cause));
  }
  EXPECT_THAT([] { resolve_recipe(from_file("method = 'erm'\nreach = 0")); }, fails_with<UsageError>("--reach"));
  EXPECT_THAT(resolved({{"method", "dual"}, {"ifm-weight", "1"}, {"samples", "4"}}), has({{"samples", "4"}}));
}

TEST(Settings, AStoredRunsDefaultsAreNotTakenForChoices) {
  const Overrides choices{{"width", "2"}, {"steps", "300"}, {"batch", "8"}};
  const std::string today = to_toml(resolve_recipe(merged(choices, {{"method", "dual"}})).settings);
  for (const char* method : {"erm", "ifm", "ice"}) {
    const Overrides flags{{"method", method}};
    EXPECT_EQ(values_of(resolve_recipe(from_file(today, flags)).settings), resolved(merged(choices, flags))) << method;
  }
  EXPECT_EQ(values_of(resolve_recipe(from_file(today)).settings), resolved(merged(choices, {{"method", "dual"}})));

  // A value that was edited afterwards is a choice.
  std::string edited = today;
  edited.replace(edited.find("weight-decay = 1.5"), 18, "weight-decay = 0.7");
  EXPECT_EQ(resolve_recipe(from_file(edited, {{"method", "erm"}})).settings[kWeightDecay], 0.7);

  // The first format has every method's settings, and does not say which were chosen.
  const std::string old = read_file(Path(INFOFLOW_FIXTURES) / "format-1/config.toml");
  EXPECT_THAT(values_of(resolve_recipe(from_file(old)).settings), has({{"learning-rate", "0.01"}, {"critic", "2"}}));
  EXPECT_THAT(values_of(resolve_recipe(from_file(old, {{"method", "erm"}})).settings),
              has({{"learning-rate", "0.001"}, {"schedule", "constant"}, {"weight-decay", "0.001"}, {"steps", "400"}}));
}

TEST(Settings, ADefaultWarmUpIsAShareOfTheRun) {
  EXPECT_EQ(resolved({{"method", "dual"}}).at("warmup"), "100");
  EXPECT_EQ(resolved({{"method", "dual"}, {"steps", "60"}}).at("warmup"), "2");
  EXPECT_EQ(resolved({{"method", "dual"}, {"steps", "60"}, {"warmup", "30"}}).at("warmup"), "30");
}

TEST(Defaults, FollowTheImagesTheModelAndTheMethod) {
  const Overrides frozen{
      {"model", "dinov2-small"}, {"init", "hf:facebook/dinov2-small"}, {"freeze", "all"}, {"size", "224"}};
  EXPECT_THAT(resolved({}, kPhotographs), has(merged(frozen, {{"method", "scenes"}, {"solver", "lbfgs"}})));
  EXPECT_THAT(resolved({{"epochs", "2"}}, kPhotographs), has({{"method", "erm"}}));
  EXPECT_THAT(resolved({{"balance", "groups"}}, kPhotographs), has({{"method", "erm"}}));
  EXPECT_THAT(resolved({{"method", "erm"}, {"epochs", "2"}}, kPhotographs),
              has(merged(frozen, {{"solver", "descent"}})));
  for (const char* method : {"ifm", "dual"}) {
    const Overrides tuned = resolved({{"method", method}}, kPhotographs);
    EXPECT_THAT(tuned, has({{"model", "dinov2-small"}, {"freeze", "none"}}));
    EXPECT_LE(std::stod(tuned.at("learning-rate")), 2e-5);
  }
  EXPECT_THAT(resolved({{"method", "erm"}, {"freeze", "all"}}, kThumbnails), has(frozen));
  const Overrides scratch{{"method", "erm"}, {"init", ""}, {"freeze", "none"}};
  EXPECT_THAT(resolved({}, kThumbnails), has(merged(scratch, {{"model", "resnet9"}})));
  EXPECT_THAT(resolved({{"model", "cnn4"}}, kPhotographs), has(scratch));
  EXPECT_THAT(resolved({{"model", "resnet18"}, {"init", "a.safetensors"}, {"method", "erm"}}, kPhotographs),
              has({{"freeze", "none"}, {"learning-rate", "0.001"}}));
  EXPECT_THAT(resolved({}), has({{"method", "ifm"}, {"model", "cnn4"}, {"steps", "1000"}}));
  EXPECT_THAT(resolve_recipe(Overrides{{"data", "photos"}}, kPhotographs).reason,
              testing::AllOf(HasSubstr("dinov2-small, pretrained and frozen"), HasSubstr("65 pixels")));
}

TEST(Defaults, TheRobustMethodIsNeverGivenUpSilently) {
  EXPECT_THAT(resolved({{"flip", "false"}, {"balance", "none"}}, kPhotographs), has({{"method", "scenes"}}));
  EXPECT_THAT(
      [] {
        resolved({{"select", "worst-group"}}, kPhotographs);
      },
      fails_with<UsageError>("--select has no effect"));
  EXPECT_THAT(resolve_recipe(Overrides{{"data", "photos"}, {"batch", "8"}}, kPhotographs).reason,
              HasSubstr("--batch rules out scenes"));
}

TEST(Defaults, AConfigOfTheFirstFormatGainsNoneOfThem) {
  const std::string old = "format = 1\ndata = 'photos'\nmethod = 'erm'\nmodel = 'cnn4'\ninit = ''\nsize = 80\n";
  EXPECT_THAT(values_of(resolve_recipe(from_file(old), kPhotographs).settings),
              has({{"model", "cnn4"}, {"fit", "centre"}, {"smoothing", "0"}, {"shift", "0"}}));
  EXPECT_THAT(values_of(resolve_recipe(from_file(old, {{"method", "sd"}}), kPhotographs).settings),
              has({{"model", "dinov2-small"}, {"fit", "stretch"}, {"size", "224"}}));
}

TEST(Defaults, TheLengthAndTheBatchFollowTheSizeOfTheSet) {
  const auto with_images = [](int images, const Overrides& flags = {}) {
    return resolved(flags, {.natural = true, .side = 32, .training_images = images});
  };
  EXPECT_LT(std::stoi(with_images(500).at("steps")), std::stoi(with_images(25'000).at("steps")));
  EXPECT_THAT(with_images(16, {{"epochs", "10"}}), has({{"batch", "16"}, {"steps", "10"}}));
}

}  // namespace
}  // namespace infoflow

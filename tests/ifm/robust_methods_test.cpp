// The methods against shortcuts, from files to a result.
#include "ifm/run/config_file.h"
#include "tests/image_folders.h"
#include "tests/runs.h"

namespace infoflow {
namespace {

using testing::HasSubstr;

constexpr int kSide = 14;

// The place is a strong red or blue cast. The class is a faint green one, under noise that hides it at times.
Image photo(int label, int place, std::mt19937& random) {
  const double green = std::clamp(108 + 40 * label + 12 * std::normal_distribution()(random), 0.0, 240.0);
  const std::array colour{60 + 120 * place, static_cast<int>(green), 180 - 120 * place};
  Image image{kSide, kSide};
  for (int index = 0; index < 3 * kSide * kSide; ++index) image.pixels.push_back(colour[index % 3] + random() % 16);
  return image;
}

class RobustMethods : public DeviceTest, protected Runs {
 protected:
  // One training image in 25 has the other class's place, and every second image of the other parts.
  void write_set(bool training_places) {
    std::mt19937 random(1);
    std::string manifest = "path,label,split,place\n";
    for (const auto& [split, images] : {std::pair("train", 300), {"val", 40}, {"test", 200}}) {
      const bool is_training = images == 300;
      for (int index = 0; index < images; ++index) {
        const int label = index % 2;
        const int place = index / 2 % (is_training ? 25 : 2) == 0 ? 1 - label : label;
        const std::string name = fmt::format("{}{}.png", split, index);
        write_image(folder / "set" / name, photo(label, place, random));
        const bool is_known = training_places || !is_training;
        manifest += fmt::format("{},{},{},{}\n", name, label, split, is_known ? std::to_string(place) : "");
      }
    }
    write_file(folder / "set/metadata.csv", manifest);
  }

  RunResult run(const std::string& name, const Overrides& changes, const RunOptions& options = {}) {
    const Overrides tiny{{"device", GetParam()},
                         {"data", folder / "set"},
                         {"cache", folder / "cache"},
                         {"model", "dinov2-small"},
                         {"width", "64"},
                         {"depth", "1"},
                         {"size", "14"},
                         {"precision", "fp32"}};
    return train_into(name, merged(tiny, changes), options);
  }
};
ON_EACH_DEVICE(RobustMethods);

double worst(const RunResult& result, const std::string& weights = "last") {
  return result.named(weights).test["worst-group"];
}

TEST_P(RobustMethods, DfrBeatsItsPlainHeadFromTheValidationPlacesAlone) {
  write_set(false);
  for (const std::string known_only : {"false", "true"}) {
    const RunResult result = run(known_only, {{"method", "dfr"}, {"freeze", "all"}, {"known-only", known_only}});
    EXPECT_GT(worst(result), 0.85) << known_only;
    EXPECT_GT(worst(result), worst(result, "last.plain-head") + 0.15) << known_only;
  }
  EXPECT_THAT(said, HasSubstr("to 340 images, of which 40 have known attributes"));
  EXPECT_THAT(said, HasSubstr("to 40 images, of which 40 have known attributes"));
}

TEST_P(RobustMethods, GroupDroBeatsPlainSteps) {
  write_set(true);
  const Overrides steps{{"freeze", "all"}, {"steps", "300"}, {"learning-rate", "0.01"}, {"validations", "1"}};
  const double robust = worst(run("groupdro", merged(steps, {{"method", "groupdro"}})));
  EXPECT_GT(robust, 0.85);
  EXPECT_GT(robust, worst(run("erm", merged(steps, {{"method", "erm"}}))) + 0.15);
}

TEST_P(RobustMethods, GroupDrosRateAndAdjustmentEachChangeTheHead) {
  write_set(true);
  const auto head_with = [&](const std::string& name, const Overrides& changes) {
    run(name, merged({{"method", "groupdro"}, {"freeze", "all"}, {"steps", "50"}, {"learning-rate", "0.01"}}, changes));
    return tensors(name + "/last.safetensors").at("classifier.weight").values;
  };
  const std::vector<float> plain = head_with("plain", {});
  EXPECT_GT(relative_error(head_with("fast", {{"group-rate", "1"}}), plain), 0.01);
  EXPECT_GT(relative_error(head_with("adjusted", {{"group-adjustment", "50"}}), plain), 0.01);
}

TEST_P(RobustMethods, ThePlainHeadIsThatOfErmAndScenesReadsNoAttribute) {
  write_set(true);
  const RunResult result = run("known", {{"method", "scenes"}, {"freeze", "all"}});
  EXPECT_EQ(worst(result, "last.plain-head"), worst(run("erm", {{"method", "erm"}, {"freeze", "all"}})));
  EXPECT_TRUE(tensors("known/last.plain-head.safetensors").at("classifier.weight") ==
              tensors("erm/last.safetensors").at("classifier.weight"));
  run("unknown", {{"method", "scenes"}, {"freeze", "all"}, {"attribute-columns", "none"}});
  EXPECT_TRUE(tensors("known/last.safetensors") == tensors("unknown/last.safetensors"));
}

TEST_P(RobustMethods, MethodsThatNeedAttributesSaySo) {
  write_set(false);
  EXPECT_THAT([&] { run("run", {{"method", "groupdro"}}); }, fails_with<UsageError>("attributes are known"));
  EXPECT_THAT(
      [&] {
        run("run", {{"method", "dfr"}, {"attribute-columns", "none"}});
      },
      fails_with<UsageError>("attributes are known"));
}

// A stop at the last step leaves the heads to be solved for after the resume.
TEST_P(RobustMethods, ResumeEqualsUninterruptedInEachPhase) {
  write_set(true);
  for (const std::string method : {"scenes", "dfr", "groupdro"}) {
    SCOPED_TRACE(method);
    const Overrides flags{{"method", method}, {"steps", "20"}, {"batch", "8"}, {"validations", "1"}};
    run(method, flags);
    for (const int step : {7, 20}) {
      EXPECT_THAT([&] { run(method + "-parts", flags, {.resume = true, .stop_at = step}); },
                  fails_with("stopped and saved"));
    }
    run(method + "-parts", flags, {.resume = true});
    expect_same_run(method, method + "-parts");
  }
}

}  // namespace
}  // namespace infoflow

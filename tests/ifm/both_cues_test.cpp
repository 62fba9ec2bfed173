// IFM against the baseline, the dual method, its augmentation, and the probe.
#include <nlohmann/json.hpp>

#include "ifm/analysis/probe.h"
#include "ifm/methods/restyle.h"
#include "tests/runs.h"

namespace infoflow {
namespace {

class BothCues : public DeviceTest, protected Runs {
 protected:
  RunResult run(const Overrides& changes, const std::string& name = "run") {
    return train_into(
        name, merged({{"device", GetParam()}, {"width", "16"}, {"batch", "32"}, {"validations", "1"}}, changes));
  }
};
ON_EACH_DEVICE(BothCues);

TEST_P(BothCues, RestylingKeepsTheShapeAndTakesThePartnersColours) {
  constexpr int kSide = 9;
  // Bright bars on dark grounds: a red row, and a blue column.
  const auto bars = [](std::array<int, 2> channels) {
    std::vector<float> values;
    for (int i = 0; i < 2 * 3 * kSide * kSide; ++i) {
      const int image = i / (3 * kSide * kSide);
      const bool on_bar = image == 0 ? i / 3 / kSide == 2 : i / 3 % kSide == 5;
      values.push_back(on_bar && i % 3 == channels[image] ? 1.0F : -0.5F);
    }
    return values;
  };
  const Restyled result = restyle(Tensor::from(bars({0, 2}), {2, kSide, kSide, 3}, device),
                                  Tensor::from(std::vector{4, 7}, {2}, device), Tensor::zeros({2}, DType::f32, device));
  EXPECT_LT(relative_error(result.images.to_floats(), bars({2, 0})), 1e-6);
  EXPECT_THAT(result.texture_labels.to_ints(), testing::ElementsAre(7, 4));
}

// The baseline has the same network, optimiser and length: it is IFM with a weight of zero.
TEST_P(BothCues, IfmBeatsTheBaselineByAWideMargin) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "this is slow there, and shorter tests run the same code";
#endif
  const Overrides recipe{{"steps", "500"}, {"samples", "8"}, {"select", "digit"}};
  const Scores ifm = run(recipe).named("last").test;
  const Scores baseline = run(merged(recipe, {{"ifm-weight", "0"}}), "baseline").named("last").test;
  EXPECT_GT(ifm["digit"], baseline["digit"] + 0.3);
  EXPECT_GT(ifm["digit"], 0.9);
  EXPECT_GT(ifm["aligned"], 0.9);
}

// One output cannot pass 110% in all.
TEST_P(BothCues, DualReadsBothFromAlignedTrainingData) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "this is slow there, and shorter tests run the same code";
#endif
  const Scores scores = run({{"method", "dual"}, {"steps", "400"}, {"warmup", "20"}}).named("last").test;
  EXPECT_GT(scores["digit"], 0.8);
  EXPECT_GT(scores["texture"], 0.7);
  EXPECT_EQ(evaluate_again("run", {{"device", GetParam()}}, {"best-texture"}).weights.at(0).test["texture"],
            scores["texture"]);
  const auto names_in = [&](const char* file) {
    std::vector<std::string> names;
    for (const auto& entry : tensors(fmt::format("run/{}", file))) names.push_back(entry.first);
    return names;
  };
  EXPECT_THAT(names_in("last.safetensors"), testing::SizeIs(22));
  EXPECT_THAT(names_in("last.texture-head.safetensors"), testing::ElementsAre("head.bias", "head.weight"));
}

TEST_P(BothCues, AProbeFindsWhatTheHeadIgnoresAndRepairsIt) {
  const double before = run({{"method", "erm"}, {"steps", "100"}, {"shortcut", "colour"}, {"precision", "fp32"}})
                            .named("last")
                            .test["digit"];
  const StoredRun opened(folder / "run", {{"device", GetParam()}});
  const ProbeResult result =
      probe(opened, *opened.open_own_data(context), {.layers = {"block4"}, .budgets = {10, 500}, .repair_budget = 500});
  const auto& digit = result.attributes.at(0).layers.at(0).points;
  EXPECT_GT(digit[1].second, std::max(before, digit[0].second) + 0.2);
  EXPECT_GT(result.attributes.at(1).layers.at(0).points[1].second, 0.9);
  EXPECT_NEAR(evaluate_again("run", {{"device", GetParam()}}, {kRepairedWeights}).weights.at(0).test["digit"],
              digit[1].second, 2e-3);
  write_file(folder / kProbeFile, json_text(result.to_json()));
  EXPECT_EQ(ProbeResult::read(folder.path()).to_json(), result.to_json());
}

}  // namespace
}  // namespace infoflow

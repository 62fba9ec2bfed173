// IFM on people's own images: the flow across two views, and the swaps.
#include <nlohmann/json.hpp>
#include <numeric>
#include <sstream>

#include "ifm/flow/view_flow.h"
#include "ifm/methods/flows.h"
#include "ifm/settings/descent.h"
#include "ifm/training/learner.h"
#include "ifm/training/recipe.h"
#include "tests/image_folders.h"
#include "tests/runs.h"

namespace infoflow {
namespace {

class Views : public DeviceTest, protected Runs {
 protected:
  // Grey noise with a brighter shape somewhere: a bar that lies or stands, a ring or a cross.
  void write_shapes(int images) {
    std::mt19937 random(1);
    for (int index = 0; index < images; ++index) {
      const int top = 10 + static_cast<int>(random() % 13);
      const int left = 10 + static_cast<int>(random() % 13);
      Image image{32, 32};
      for (int pixel = 0; pixel < 32 * 32; ++pixel) {
        const int down = std::abs(pixel / 32 - top);
        const int across = std::abs(pixel % 32 - left);
        const int reach = std::max(down, across);
        const std::array shapes{down < 2, across<2, reach> 4, down < 2 || across < 2};
        image.pixels.insert(image.pixels.end(), 3, 60 + random() % 60 + (reach < 7 && shapes[index % 4] ? 60 : 0));
      }
      write_image(folder / fmt::format("shapes/{}/{}.png", index % 4, index), image);
    }
  }
  Overrides flags(const Overrides& changes) const {
    return merged({{"data", folder / "shapes"},
                   {"device", GetParam()},
                   {"method", "ifm"},
                   {"width", "8"},
                   {"flip", "false"},
                   {"validations", "1"}},
                  changes);
  }
};
ON_EACH_DEVICE(Views);

TEST_P(Views, TheFlowIsInfoNceOfEachPositionAgainstTheOtherViewsSummaries) {
  constexpr int kImages = 3;
  Initializer initializer(device, {});
  const ViewFlow flow(initializer, 5, 4, {.critic = {}, .temperature = 0.5F});
  const Tensor map = normal({2 * kImages, 1, 2, 5});
  const Tensor last = normal({2 * kImages, 2, 2, 4});
  const auto projected = [&](const Tensor& rows, int first) {
    return linear(rows, *flow.parameters()[first].tensor, *flow.parameters()[first + 1].tensor).to_floats();
  };
  const std::vector<float> queries = projected(map, 0);
  const std::vector<float> keys = projected(global_average_pool(last), 2);
  const auto dot = [](const float* a, const float* b) { return std::inner_product(a, a + 64, b, 0.0); };
  double expected = std::log(kImages);
  for (int row = 0; row < 4 * kImages; ++row) {
    const int view = row / 2;
    const float* query = &queries[64 * row];
    const auto score = [&](int image) {
      const float* key = &keys[64 * (view < kImages ? kImages + image : image)];
      return std::exp(dot(query, key) / std::sqrt(dot(query, query) * dot(key, key)) / 0.5);
    };
    expected += std::log(score(view % kImages) / (score(0) + score(1) + score(2))) / (4 * kImages);
  }
  EXPECT_NEAR(flow(map, last, {.device = device}).to_floats()[0], expected, 1e-5);
  EXPECT_THAT(
      [&] {
        flow(normal({2, 1, 1, 5}), normal({2, 1, 1, 4}), {.device = device});
      },
      fails_with<UsageError>("two or more images"));
}

// The control has the same views, flow, optimiser and length.
TEST_P(Views, SwapsFreeTheHeadOfEachPlantedMark) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "this is slow there, and shorter tests run the same code";
#endif
  write_shapes(900);
  for (const std::string mark : {"tag", "tint", "grating"}) {
    const auto accuracy = [&](const std::string& name, const Overrides& changes) {
      const Overrides recipe = flags({{"shortcut", mark}, {"steps", "400"}, {"view-area", "1"}});
      return train_into(mark + name, merged(recipe, changes)).named("last").test["accuracy"];
    };
    const double swapped = accuracy("", {});
    const double control = accuracy("-control", {{"swap", "none"}});
    EXPECT_GT(swapped, control + 0.2) << mark;
  }
}

TEST_P(Views, JudgesThatHaveFoundNothingLeaveTheImagesAsTheyAre) {
  write_shapes(24);
  const auto first_loss = [&](const Overrides& changes) {
    const Settings settings =
        resolve_recipe(flags(merged({{"precision", "fp32"}}, changes)), {.natural = true}).settings;
    const auto data = open_dataset(settings, Target::choose(GetParam(), "fp32"), context);
    Learner learner(settings, *data, context.watch);
    learner.staged_step(0).run();
    return learner.history().to_floats()[0];
  };
  EXPECT_NEAR(first_loss({}), first_loss({{"swap", "none"}}), 1e-4);
}

// With a slow critic and neighbouring marginals, every F stays at zero.
TEST_P(Views, EveryFlowRisesInAShortFineTune) {
  write_shapes(60);
  train_into("first", flags({{"method", "erm"}, {"model", "cnn4"}, {"steps", "10"}}));
  for (const std::string flows : {"layers", "views"}) {
    const Overrides chosen =
        flags({{"init", folder / "first/last.safetensors"}, {"flows", flows}, {"batch", "8"}, {"steps", "100"}});
    train_into(flows, chosen);
    std::istringstream log(file(flows + "/metrics.jsonl"));
    nlohmann::json last;
    for (std::string line; std::getline(log, line);) {
      if (line.find("\"F0\"") != std::string::npos) last = nlohmann::json::parse(line);
    }
    for (int flow = 0; flow < (flows == "layers" ? 4 : 1); ++flow)
      EXPECT_GT(last.at(fmt::format("F{}", flow)), 0.05) << flows << last;
  }
}

TEST_P(Views, AResumedRunEqualsAnUninterruptedOne) {
  write_shapes(40);
  const Overrides recipe = flags({{"shortcut", "tag"}, {"steps", "8"}, {"batch", "4"}, {"balance", "classes"}});
  train_into("whole", recipe);
  EXPECT_ANY_THROW(train_into("parts", recipe, {.stop_at = 3}));
  train_into("parts", {}, {.resume = true});
  expect_same_run("whole", "parts");
}

TEST(ViewDefaults, NamingHowMarginalsAreDrawnChoosesAnObjectiveThatDrawsThem) {
  for (const char* init : {"none", "hf:some/model"}) {
    EXPECT_EQ(flow_options(resolve_recipe(Overrides{{"init", init}}).settings).objective, "infonce");
    EXPECT_EQ(flow_options(resolve_recipe(Overrides{{"init", init}, {"reach", "0.1"}}).settings).objective, "dv");
  }
}

TEST(ViewDefaults, OwnImagesGetViewsUnlessASettingOfTheLayersFlowsIsNamed) {
  const auto resolved = [](const Overrides& changes) {
    const DataFacts facts{.natural = true, .training_images = 25'000};
    return resolve_recipe(merged({{"data", "x"}, {"method", "ifm"}}, changes), facts).settings;
  };
  EXPECT_TRUE(is_across_views(resolved({})));
  EXPECT_TRUE(is_across_views(resolved({{"ifm-weight", "0"}})));
  EXPECT_FALSE(is_across_views(resolved({{"objective", "jsd"}})));
  EXPECT_FALSE(is_across_views(resolved({{"taps", "block1,block2"}})));
  EXPECT_FALSE(is_across_views(resolve_recipe({}).settings));
  // As many steps and views as the baseline has steps and images.
  const Settings baseline = resolved({{"method", "erm"}});
  EXPECT_EQ(resolved({})[kSteps], baseline[kSteps]);
  EXPECT_EQ(2 * resolved({})[kBatch], baseline[kBatch]);
  const auto contradicting = [&] { resolved({{"flows", "views"}, {"reach", "0.1"}}); };
  EXPECT_THAT(contradicting, fails_with<UsageError>("always use infonce"));
}

}  // namespace
}  // namespace infoflow

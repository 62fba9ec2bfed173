// That each setting of a step reaches the step.
#include "ifm/training/learner.h"

#include "ifm/training/recipe.h"
#include "tests/support.h"

namespace infoflow {
namespace {

class Learning : public DeviceTest {
 protected:
  static Settings tiny(const Overrides& changes) {
    Overrides flags = merged({{"method", "erm"}, {"batch", "4"}, {"width", "4"}, {"steps", "4"}}, changes);
    if (flags.at("method") == "ice") flags["depth"] = "1";
    return resolve_recipe(flags).settings;
  }
  TensorMap weights_after(int steps, const Overrides& changes) {
    const Settings settings = tiny(changes);
    const auto data = open_dataset(settings, {.device = device}, context);
    Learner learner(settings, *data, context.watch);
    for (int step = 0; step < steps; ++step) learner.staged_step(step).run();
    return export_tensors(learner.network().model().parameters());
  }

  DataContext context;
};
ON_EACH_DEVICE(Learning);

TEST_P(Learning, EachMethodsCrossEntropyIsSmoothedAndWeighted) {
  for (const char* method : {"erm", "ifm", "ice", "sd", "dual"}) {
    const Settings settings = tiny({{"method", method}, {"smoothing", "0.5"}});
    const auto data = open_dataset(settings, {.device = device}, context);
    const Learner learner(settings, *data, context.watch);
    Batch batch = data->loader(data->training_stream(4, 0))->batch(learner.counter());
    batch.weights = Tensor::from(std::vector{0.0F, 1.0F, 2.0F, 5.0F}, {4}, device);
    const Loss loss = learner.method().loss(batch, learner.counter());
    const auto entropy = [&](const CrossEntropyOptions& options) {
      return cross_entropy(loss.logits, batch.labels, options).item();
    };
    const float value = loss.terms.at(0).loss.value.item();
    EXPECT_EQ(value, entropy({.weights = batch.weights, .smoothing = 0.5F})) << method;
    EXPECT_NE(value, entropy({.weights = batch.weights})) << method;
    EXPECT_NE(value, entropy({.smoothing = 0.5F})) << method;
  }
}

// In the first step, no group's decay has reached another's gradient yet.
TEST_P(Learning, ADecayFactorScalesTheDecayOfItsGroupAlone) {
  const TensorMap none = weights_after(1, {{"weight-decay", "0"}});
  const TensorMap single = weights_after(1, {{"weight-decay", "1"}});
  const TensorMap twice = weights_after(1, {{"weight-decay", "2"}});
  const TensorMap mixed = weights_after(1, {{"weight-decay", "1"}, {"decay-factors", "head=0,block1=2"}});
  for (const auto& [name, expected] :
       {std::pair("head.weight", &none), {"blocks.0.conv.weight", &twice}, {"blocks.1.conv.weight", &single}}) {
    for (const TensorMap* each : {&none, &single, &twice}) {
      EXPECT_EQ(mixed.at(name) == each->at(name), each == expected) << name;
    }
  }
}

TEST_P(Learning, EachSettingChangesTheWeights) {
  const Overrides descent{{"seed", "1"},          {"batch", "6"},  {"optimizer", "adamw"}, {"learning-rate", "0.5"},
                          {"schedule", "linear"}, {"warmup", "2"}, {"momentum", "0.5"},    {"clip", "0.01"}};
  const Overrides flows{{"ifm-weight", "3"}, {"flow-weights", "1,2"},      {"ifm-warmup", "3"},
                        {"samples", "3"},    {"marginals", "other-image"}, {"reach", "0.5"},
                        {"critic", "8"},     {"critic-rate", "0.1"},       {"objective", "jsd"}};
  const std::map<std::string, Overrides> by_method{
      {"erm", descent},
      {"ifm", flows},
      {"sd", {{"logit-penalty", "1"}}},
      {"dual", {{"texture-weight", "1"}, {"ifm-weight", "1"}}},
      {"ice",
       {{"nuisance-weight", "1"}, {"nuisance-steps", "2"}, {"critic-rate", "0.01"}, {"nuisance-classifier", "flat"}}}};
  for (const auto& [method, changes] : by_method) {
    Overrides own{{"method", method}};
    if (method == "ifm") own["objective"] = "dv";  // which draws marginals
    const TensorMap plain = weights_after(2, own);
    ASSERT_TRUE(weights_after(2, own) == plain) << method;
    for (const auto& [name, value] : changes) {
      EXPECT_FALSE(weights_after(2, merged(own, {{name, value}})) == plain) << method << " --" << name;
    }
  }
}

}  // namespace
}  // namespace infoflow

// Whole steps and predictions on the emulated GPU, through the comparison of ifm check.
#include "ifm/training/check.h"

#include "ifm/methods/method.h"
#include "ifm/training/learner.h"
#include "ifm/training/plan.h"
#include "tests/scoped_variable.h"
#include "tests/simt/faults.h"
#include "tests/simt/steps/rig.h"

namespace infoflow {
namespace {

using testing::HasSubstr;

void expect_agreement(const Settings& settings, DataContext& context) {
  const CheckResult result = check_run(settings, context);
  EXPECT_EQ(result.fault(), "") << settings[kModel] << " on " << result.tested;
  EXPECT_THAT(result.tested, HasSubstr("emulated GPU"));
  EXPECT_GT(result.calls.calls, 10);
}

using Models = EmulatedGpuWith;
INSTANTIATE_TEST_SUITE_P(Each, Models, testing::ValuesIn(model_names()), as_test_name);

TEST_P(Models, AgreeWithTheCpu) {
  for (const simt::Machine& machine : {kHopper, kTuring}) {
    use(machine);
    expect_agreement(tiny(GetParam(), {{"method", "erm"}}), context);
  }
}

using Methods = EmulatedGpuWith;
INSTANTIATE_TEST_SUITE_P(Each, Methods, testing::ValuesIn(method_names()), as_test_name);

TEST_P(Methods, AgreeWithTheCpu) {
  for (const simt::Machine& machine : {kHopper, kTuring}) {
    use(machine);
    expect_agreement(runs_of(GetParam()).front(), context);
  }
}

TEST_F(EmulatedGpu, ComposedDigitsAgreeWithTheCpu) {
  expect_agreement(Overrides{{"device", "cuda"}, {"method", "erm"}, {"width", "4"}, {"batch", "2"}, {"steps", "2"}},
                   context);
}

TEST_F(EmulatedGpu, TheUntriedKernelsAgreeWithTheCpuAndAreOffByDefault) {
  const ScopedVariable untried("INFOFLOW_UNTRIED_KERNELS");
  for (const char* precision : {"bf16", "fp32"}) {
    const Settings settings =
        Overrides{{"device", "cuda"}, {"method", "ifm"}, {"precision", precision}, {"width", "4"},
                  {"batch", "4"},     {"samples", "9"},  {"steps", "2"},           {"objective", "dv"}};
    const Plan plan = plan_new_run(settings, context);
    const auto count_calls = [&](const std::string& name) {
      const Watch silent;
      Learner learner(plan.settings, *plan.data, silent);
      return std::ranges::count_if(learner.step().launches(),
                                   [&](const auto& launch) { return launch->name.ends_with(name); });
    };
    untried.set({});
    EXPECT_EQ(count_calls("flow_forward"), 0);
    const auto flows = count_calls("bound_forward");
    EXPECT_GT(flows, 1);
    expect_agreement(settings, context);
    untried.set("1");
    EXPECT_EQ(count_calls("flow_forward"), flows);
    EXPECT_EQ(count_calls("bound_forward"), 0);
    expect_agreement(settings, context);
  }
}

TEST_F(EmulatedGpu, TheCheckNamesTheOpWithAPlantedFault) {
  simt::planted_fault = simt::Fault::cudnn_overwrites;
  // The first to add to a gradient is the last block's convolution, after its shortcut.
  EXPECT_THAT(check_run(tiny("resnet18", {{"method", "erm"}, {"precision", "fp32"}}), context, 1).fault(),
              HasSubstr("The first op that differs is backward/layer4/conv_backward_data"));
}

TEST_F(EmulatedGpu, TheCheckFindsAGraphsMissingEdges) {
  simt::planted_fault = simt::Fault::graph_loses_edges;
  const CheckResult result = check_run(tiny("cnn4", {{"method", "erm"}}), context);
  EXPECT_THAT(result.fault(), HasSubstr("change when the ops run together"));
}

TEST_F(EmulatedGpu, TheCheckNamesAnOpThatCannotRun) {
  use({.shared_bytes = 100});
  EXPECT_THAT(check_run(tiny("cnn4", {{"method", "erm"}, {"precision", "fp32"}}), context).fault(),
              testing::ContainsRegex("forward/block1/conv_forward failed: .*too much shared memory"));
}

}  // namespace
}  // namespace infoflow

// Information flow maximisation (Shen, Li and Liu, 2019): loss = cross-entropy - weight * the sum of the flows' F.
#include "ifm/data/source.h"
#include "ifm/methods/balance.h"
#include "ifm/methods/flows.h"
#include "ifm/methods/swaps.h"
#include "ifm/methods/views.h"
#include "ifm/settings/descent.h"

namespace infoflow {
namespace {

const SettingGroup kIfmSettings{.title = "Information flow", .settings = {&kIfmWeight}};
const SettingGroup kIfmFlows = flow_settings();

class Ifm final : public Method {
 public:
  explicit Ifm(const MethodContext& context) : Method(context), flows_(context), swaps_(context, optimizers_) {
    add_child("flows", flows_);
    optimizers_.push_back(flows_.make_optimizer(context.dtype()));
    add_child("swaps", swaps_);
  }

  Loss loss(const Batch& batch, const StepCounter& counter) override {
    const Swaps::Result swapped = swaps_(batch, counter);
    const Batch seen = with_views(swapped.batch, settings_, counter);
    const ModelOutput output = network_.forward(seen, {.training = true});
    std::vector<Term> terms = flows_.terms(output.taps, counter);
    terms.insert(terms.begin(), classification(output.logits, seen));
    terms.insert(terms.end(), swapped.terms.begin(), swapped.terms.end());
    return {.logits = output.logits, .labels = seen.labels, .terms = terms};
  }

  std::vector<NamedMap> maps(const Tensor& images) const override {
    return flows_.score_maps(network_.forward({.images = images}).taps);
  }

 private:
  Flows flows_;
  Swaps swaps_;
};

// Both recipes were found by a search on validation data, and docs/method.md says what each choice does. This one
// keeps both cues of composed digits. Its factors go only with its own taps and decay.
Overrides both_cues_recipe(const Settings& settings) {
  return {{"objective", usual_objective(settings)},
          {"taps", "block2,block3,block4"},
          {"flow-weights", settings.has(kTaps) ? "" : "1,0.35"},
          {"ifm-weight", "30"},
          {"ifm-warmup", "100%"},
          {"critic-rate", "0.00004"},
          {"steps", "1000"},
          {"batch", "64"},
          {"learning-rate", "0.01"},
          {"schedule", "cosine"},
          {"weight-decay", "0.05"},
          {"decay-factors", settings.has(kWeightDecay) ? "" : "head=50"}};
}

// This one drops the shortcut, and suits any model's taps.
Overrides general_recipe(const Settings& settings) {
  const bool has_searched_flows = settings[kModel] == "cnn4" && settings[kTaps].empty();
  return {{"ifm-weight", "30"},
          {"flow-weights", has_searched_flows ? "1,1,3,1" : ""},
          {"learning-rate", "0.01"},
          {"schedule", "cosine"},
          {"weight-decay", "0.15"}};
}

// A fine-tune barely moves the features, so the critics must find a pair's signal in them as they are. A slow critic,
// or one whose marginals are neighbours on these smooth maps, stays at an F of zero.
Overrides fine_tuning_changes(const Settings& settings) {
  return {{"ifm-weight", "1"}, {"objective", usual_objective(settings)}, {"reach", "0"}, {"critic-rate", "0.002"}};
}

Overrides defaults(const Settings& settings) {
  if (is_pretrained(settings)) return merged(general_recipe(settings), fine_tuning_changes(settings));
  const bool is_as_searched = settings[kData].empty() && settings[kModel] == "cnn4" && !is_across_views(settings);
  return is_as_searched ? both_cues_recipe(settings) : general_recipe(settings);
}

// Found on CIFAR-10's validation images. Flows between layers gain nothing there, so they run only if they are asked
// for.
std::optional<NaturalRecipe> natural(const Settings& settings) {
  if (asks_for_layer_flows(settings)) return std::nullopt;
  return NaturalRecipe{.defaults = {{"flows", "views"},
                                    {"swap", "patches,frequencies,colour"},
                                    {"ifm-weight", "0.5"},
                                    {"flow-weights", ""},
                                    {"ifm-warmup", "0"},
                                    {"critic", "128"},
                                    {"critic-rate", "0.002"},
                                    {"shift", "0"}},
                       .views = 2};
}

}  // namespace

extern const MethodEntry kIfm{
    .name = "ifm",
    .summary = "Maximises the mutual information between layers or, with --data, between views with swapped cues",
    .backbone = MethodEntry::Backbone::reshapes,
    .model = "cnn4",
    .settings = {&kBalanceSettings, &kIfmSettings, &kIfmFlows, &kViewSettings, &kSwapSettings},
    .defaults = defaults,
    .natural = natural,
    .make = construct<Ifm>};

}  // namespace infoflow

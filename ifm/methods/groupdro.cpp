// Group distributionally robust optimisation (Sagawa, Koh, Hashimoto and Liang, 2020): the loss is a mixture of the
// groups' losses, and each step moves the mixture towards the groups that do worst.
#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/launch.h"
#include "engine/scope.h"
#include "ifm/methods/method.h"

namespace infoflow {
namespace {

// Most batches lack a rare group, so its loss is a moving mean over the steps.
constexpr float kMemory = 0.9F;
// Keeps a group's share of the mixture, and its moving count, from becoming zero.
constexpr float kFloor = 1e-8F;

const Setting<double> kGroupRate(
    {.name = "group-rate", .help = "How fast the groups' weights follow their losses", .fallback = "0.01", .most = 1});
const Setting<double> kGroupAdjustment({.name = "group-adjustment",
                                        .help = "A group's loss counts as larger by this over the root of its size",
                                        .fallback = "2",
                                        .most = 50});
const SettingGroup kGroupDroSettings{.title = "GroupDRO", .settings = {&kGroupRate, &kGroupAdjustment}};

Tensor identity(int size, Device device) {
  std::vector<float> values(count_elements({size, size}));
  for (int index = 0; index < size; ++index) values[index * size + index] = 1;
  return Tensor::from(values, {size, size}, device);
}

class GroupDro final : public Method {
 public:
  explicit GroupDro(const MethodContext& context)
      : Method(context),
        shape_{data_.schema().classes(), data_.schema().cues()},
        mixture_(add_table("mixture", shape_, 0)),
        moving_sums_(add_table("moving_sums", {2, shape_[0], shape_[1]}, 0)),
        one_hot_labels_(identity(shape_[0], context.device())),
        one_hot_cues_(identity(shape_[1], context.device())) {
    const std::vector<Example> examples = data_.examples({.part = Part::train});
    const auto is_known = [&](const Example& example) { return data_.schema().is_known(example.cue); };
    require<UsageError>(!data_.schema().attributes.empty() && std::ranges::any_of(examples, is_known),
                        "--method groupdro needs training images whose attributes are known: add a column to the "
                        "manifest, or try --method scenes");
    std::vector<float> counts(mixture_.count());
    for (const Example& example : examples) ++counts[example.label * shape_[1] + example.cue];
    const Tensor sizes = Tensor::from(counts, shape_, context.device());
    const Tensor divisors = affine(sizes, 1, kFloor);
    is_present_ = sizes / divisors;
    inverse_shares_ = affine(is_present_ / divisors, static_cast<float>(examples.size()));
    adjustments_ = affine(is_present_ / sqrt(divisors), static_cast<float>(settings_[kGroupAdjustment]));
    store(mixture_, is_present_ / sum(is_present_));
  }

  Loss loss(const Batch& batch, const StepCounter& /*counter*/) override {
    const Tensor logits = network_.forward(batch, {.training = true}).logits;
    const Tensor weights = look_up(mixture_ * inverse_shares_, batch.labels, batch.cues);
    batch_sums_ = sums_by_group(logits.detach(), batch);
    return {.logits = logits, .terms = {classification(logits, {.labels = batch.labels, .weights = weights})}};
  }

  void update(const StepCounter& counter) override {
    const Scope scope("groups");
    const Tensor sums = std::exchange(batch_sums_, {});
    if (kernels::ranks().count > 1) {
      launch(sums.device(), kernels::AverageOverRanks{.values = sums.out(), .turn = counter.turn().out()});
    }
    store(moving_sums_, affine(moving_sums_, kMemory) + sums);
    const Tensor losses =
        (slice(moving_sums_, 0, 0, 1) / affine(slice(moving_sums_, 0, 1, 2), 1, kFloor)).reshape(shape_);
    const Tensor growth = exp(affine(losses + adjustments_, static_cast<float>(settings_[kGroupRate])));
    const Tensor grown = affine(mixture_, 1, kFloor) * growth * is_present_;
    store(mixture_, grown / sum(grown));
  }

 private:
  // Each group's total loss and its number of images, as [2, classes, cues].
  Tensor sums_by_group(const Tensor& logits, const Batch& batch) const {
    const Scope scope("groups");
    const Tensor by_label = permute(look_up(one_hot_labels_, batch.labels), {1, 0});
    const Tensor by_cue = permute(look_up(one_hot_cues_, batch.cues), {1, 0});
    const Tensor losses = row_cross_entropy(logits, batch.labels).reshape({1, -1});
    return linear(concatenate({by_label * losses, by_label}, 0), by_cue).reshape(moving_sums_.shape());
  }

  Shape shape_;  // of a table of the groups
  Tensor mixture_, moving_sums_;
  Tensor one_hot_labels_, one_hot_cues_, is_present_, inverse_shares_, adjustments_;
  Tensor batch_sums_;  // from `loss` to `update`
};

}  // namespace

extern const MethodEntry kGroupDro{.name = "groupdro",
                                   .summary = "Weights the groups that do worst, where the attributes are known",
                                   .settings = {&kGroupDroSettings},
                                   .make = construct<GroupDro>};

}  // namespace infoflow

#include "ifm/training/mirror_trial.h"

#include <algorithm>
#include <cmath>

#include "ifm/settings/descent.h"
#include "ifm/settings/machine.h"
#include "ifm/training/learner.h"
#include "ifm/training/recipe.h"

namespace infoflow {
namespace {

constexpr int kLeastSteps = 100;
constexpr int kMostSteps = 500;
constexpr int kMostImages = 5000;
constexpr int kMostPixelsInBatch = 64 * 64 * 64;
// Of the way from chance to no errors. A network that has learned less shows nothing.
constexpr double kLeastLearned = 0.25;
// Of the right answers: in all, and in one class, where it must also be beyond chance.
constexpr double kMostLost = 0.1;
constexpr double kMostLostInClass = 0.25;
constexpr double kDeviations = 3;

class Mirrored final : public Loader {
 public:
  explicit Mirrored(std::unique_ptr<Loader> plain) : plain_(std::move(plain)) {}

  Batch batch(const StepCounter& counter) const override {
    Batch batch = plain_->batch(counter);
    batch.images = flip(batch.images, 2);
    return batch;
  }
  void stage(int step) override { plain_->stage(step); }

 private:
  std::unique_ptr<Loader> plain_;
};

// What mirroring does to some images' guesses.
struct Changes {
  int images = 0, right = 0, lost = 0, gained = 0;

  void add(bool was_right, bool is_right) {
    ++images;
    right += was_right ? 1 : 0;
    lost += was_right && !is_right ? 1 : 0;
    gained += is_right && !was_right ? 1 : 0;
  }
  bool loses_over(double share) const { return lost - gained > share * right; }
  bool is_beyond_chance() const { return lost - gained > kDeviations * std::sqrt(lost + gained); }
};

Settings trial_settings(const Settings& run, const Dataset& data) {
  const int side = data.schema().input.size;
  const int ranks = kernels::ranks().count;
  const int batch = std::min(std::clamp(kMostPixelsInBatch / (side * side), 16, 64), data.size(Part::train));
  const Overrides flags{{"data", run[kData]},
                        {"method", "erm"},
                        {"model", "resnet9"},
                        {"width", "16"},
                        {"batch", std::to_string(round_up(batch, ranks))},
                        {"steps", std::to_string(std::clamp(run[kSteps] / 10, kLeastSteps, kMostSteps))},
                        {"flip", "false"},
                        {"graph", run.text(kGraph)}};
  return resolve_recipe(flags, {.natural = true, .side = side}).settings;
}

int guess_of(const Inferred& rows, int row) { return likeliest(rows.logits[0].row(row)); }

MirrorVerdict judge(const Changes& all, const std::vector<Changes>& by_class, const Schema& schema) {
  const double chance = static_cast<double>(std::ranges::max(by_class, {}, &Changes::images).images) / all.images;
  if (static_cast<double>(all.right) / all.images <= chance + kLeastLearned * (1 - chance)) {
    return {.reason = "a trial network learned too little to show that it is harmless"};
  }
  if (all.loses_over(kMostLost)) return {.reason = "it made a trial network mistake the images"};
  for (int label = 0; label < schema.classes(); ++label) {
    if (!by_class[label].loses_over(kMostLostInClass) || !by_class[label].is_beyond_chance()) continue;
    return {.reason = fmt::format("it made a trial network mistake the class '{}'", schema.label.values[label])};
  }
  return {.is_harmless = true, .reason = "a trial network still knew the mirrored images"};
}

}  // namespace

MirrorVerdict try_mirroring(const Settings& settings, const Dataset& data, const Watch& watch) {
  const Settings trial = trial_settings(settings, data);
  Learner learner(trial, data, watch);
  for (int step = 0; step < trial[kSteps]; ++step) {
    learner.staged_step(step).run();
    watch.progress("Trying whether images may be mirrored", step + 1, trial[kSteps]);
  }
  learner.refresh_norms();

  const int count = std::min(data.size(Part::validation), kMostImages);
  const int batch = inference_batch(data.target().device, data.schema().input.size, count);
  const Stream stream = data.fixed_stream({.part = Part::validation}, batch);
  Pass plain(learner.network(), data.loader(stream), {.examples = count, .batch = batch});
  Pass mirrored(learner.network(), std::make_unique<Mirrored>(data.loader(stream)),
                {.examples = count, .batch = batch});
  Changes all;
  std::vector<Changes> by_class(data.schema().classes());
  for (int index = 0; index < plain.batches(); ++index) {
    const Inferred before = plain.run(index);
    const Inferred after = mirrored.run(index);
    for (int row = 0; row < std::ssize(before.labels); ++row) {
      const int label = before.labels[row];
      for (Changes* changes : {&all, &by_class[label]})
        changes->add(guess_of(before, row) == label, guess_of(after, row) == label);
    }
  }
  MirrorVerdict verdict = judge(all, by_class, data.schema());
  // Each rank has its own norms' moments, and they must all train alike.
  const bool any_refuses = kernels::largest_of_ranks(verdict.is_harmless ? 0 : 1) > 0;
  if (any_refuses && verdict.is_harmless) verdict = {.reason = "another rank's trial spoke against it"};
  return verdict;
}

}  // namespace infoflow

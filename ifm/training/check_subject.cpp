#include "ifm/training/check_subject.h"

#include <algorithm>

#include "engine/cross_check.h"
#include "ifm/settings/descent.h"

namespace infoflow {
namespace {

using Kind = Quantity::Kind;

constexpr int kMostPredictedImages = 16;

class JitteringLoader final : public Loader {
 public:
  JitteringLoader(std::unique_ptr<Loader> loader, Tensor share)
      : loader_(std::move(loader)), share_(std::move(share)) {}

  Batch batch(const StepCounter& counter) const override {
    Batch batch = loader_->batch(counter);
    const Tensor noise = random_uniform({.random = random_stream(0, "jitter")}, batch.images.shape(), -1.0F, 1.0F);
    batch.images = batch.images + batch.images * noise * share_;
    return batch;
  }
  void stage(int step) override { loader_->stage(step); }

 private:
  std::unique_ptr<Loader> loader_;
  Tensor share_;
};

// Claims that its images change in each epoch. A frozen backbone then runs in each step, and not over the whole set
// before the first.
class CheckedData final : public Dataset {
 public:
  CheckedData(std::unique_ptr<Dataset> data, Tensor jitter)
      : Dataset(data->target()), data_(std::move(data)), jitter_(std::move(jitter)) {
    info_ = data_->info();
    info_.redraws = true;
  }

  std::vector<Example> examples(const Split& split) const override { return data_->examples(split); }
  std::unique_ptr<Loader> loader(const Stream& stream) const override {
    return jitter_ ? std::make_unique<JitteringLoader>(data_->loader(stream), jitter_) : data_->loader(stream);
  }

 private:
  std::unique_ptr<Dataset> data_;
  Tensor jitter_;
};

void append(std::vector<float>& values, const std::vector<float>& more) {
  values.insert(values.end(), more.begin(), more.end());
}

// An optimiser's flat buffer still holds them after its step.
std::vector<float> gradients_of(const Module& module) {
  std::vector<float> all;
  for (const NamedTensor& parameter : module.parameters()) {
    if (const Tensor& gradient = parameter.tensor->node()->gradient) append(all, gradient.to_floats());
  }
  return all;
}

std::vector<float> losses_of(const Learner& learner, int step) {
  const std::vector<float> history = learner.history().to_floats();
  const std::vector<TermInfo>& terms = learner.terms();
  std::vector<float> losses;
  for (std::size_t term = 0; term < terms.size(); ++term) {
    if (terms[term].kind != TermKind::accuracy) {
      losses.push_back(history[step % Learner::kHistoryRows * terms.size() + term]);
    }
  }
  return losses;
}

std::vector<float> values_of(const std::vector<NamedTensor>& tensors) {
  std::vector<float> all;
  for (const NamedTensor& each : tensors) append(all, each.tensor->to_floats());
  return all;
}

Observed without_empty(Observed observed) {
  std::erase_if(observed, [](const Quantity& quantity) { return quantity.values.empty(); });
  return observed;
}

}  // namespace

CheckSubject::CheckSubject(const Settings& settings, std::unique_ptr<Dataset> data, kernels::cpu::Isa isa,
                           const std::function<void(const Network&)>& initialize, const Tensor& image_jitter)
    : isa_(isa),
      data_(std::make_unique<CheckedData>(std::move(data), image_jitter)),
      predicted_images_(std::min({kMostPredictedImages, settings[kBatch], data_->size(Part::train)})) {
  const OnIsa chosen(isa_);
  learner_ = std::make_unique<Learner>(settings, *data_, silent_, initialize);
  // Recording finds the last faults in the settings.
  if (descends(settings)) learner_->step();
}

Observed CheckSubject::step(int number, const TensorMap& state, const Runner& run) {
  const OnIsa chosen(isa_);
  import_tensors(learner_->state(), state, "the checked state");
  learner_->counter().set(number);
  Program& program = learner_->staged_step(number);
  run ? run(program) : program.run();
  return without_empty(
      {{.name = "logits", .values = learner_->logits().to_floats()},
       {.name = "losses", .kind = Kind::losses, .values = losses_of(*learner_, number)},
       {.name = "model's gradients", .kind = Kind::gradients, .values = gradients_of(learner_->network().model())},
       {.name = "method's gradients", .kind = Kind::gradients, .values = gradients_of(learner_->method())},
       {.name = "updated weights", .kind = Kind::state, .values = values_of(learner_->state())}});
}

Observed CheckSubject::predict(const TensorMap& weights, const Runner& run) {
  const OnIsa chosen(isa_);
  import_tensors(learner_->network().weights(), weights, "the checked weights");
  const Stream stream = data_->fixed_stream({.part = Part::train}, predicted_images_);
  Pass pass(learner_->network(), data_->loader(stream),
            {.examples = stream.batch, .batch = stream.batch, .wanted = {.features = true}, .use_graph = true});
  // A GPU takes the first run call by call, and the second as a graph.
  if (!run && target().device.is_cuda()) pass.run(0);
  const Inferred inferred = pass.run(0);
  if (run) run(pass.program());
  std::vector<float> logits;
  for (const FeatureTable& head : inferred.logits) append(logits, head.values);
  return without_empty({{.name = "predicted logits", .values = logits},
                        {.name = "predicted features", .values = inferred.features.values}});
}

}  // namespace infoflow

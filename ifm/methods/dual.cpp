// One backbone with two heads. Each image gets the texture statistics of another, so the two cues disagree: the
// model's own head learns the image's label, from its shape, and a second head learns the other's, from the texture.
#include "engine/scope.h"
#include "ifm/methods/flows.h"
#include "ifm/methods/methods.h"
#include "ifm/methods/restyle.h"

namespace infoflow {
namespace {

// Past 1, an image's own strongest frequencies become its weakest, so their strength tells nothing of its label.
constexpr float kWeakestSwap = 0.3F;
constexpr float kStrongestSwap = 1.6F;

const Linear& head_of(const MethodContext& context) {
  require<UsageError>(context.model.head() != nullptr, "--method dual needs a model with a linear head, which {} lacks",
                      context.settings.model);
  return *context.model.head();
}

class Dual final : public Method {
 public:
  explicit Dual(const MethodContext& context)
      : settings_(context.settings),
        texture_head_(context.initializer, head_of(context).inputs(), context.schema.classes()) {
    add_child("texture_head", texture_head_);
    head_optimizer_ = std::make_unique<Optimizer>(parameters(), optimizer_options(settings_), context.dtype);
    if (settings_.ifm_weight == 0) return;
    add_child("flows", flows_.emplace(context));
    optimizer_ = flows_->make_optimizer(context.dtype);
  }

  std::vector<Term> terms(const Model& model, const Batch& batch, const StepCounter& counter) override {
    const Device device = batch.images.device();
    require<UsageError>(batch.images.extent(0) > 1, "--method dual needs two or more images in a rank's batch");
    const Tensor strengths = random_uniform({random_stream(settings_.seed, "restyle"), counter.tensor(), device},
                                            {batch.images.extent(0)}, kWeakestSwap, kStrongestSwap);
    const Restyled restyled = restyle(batch.images, batch.labels, strengths);
    const ModelOutput output = model.forward(restyled.images, {.training = true});
    std::vector<Term> all = flows_ ? flows_->terms(output.taps, counter) : std::vector<Term>{};
    const Scope scope("heads");
    Term texture = classification_term(texture_head_(output.features), restyled.texture_labels, "texture");
    texture.loss.weight = Tensor::scalar(static_cast<float>(settings_.texture_weight), device);
    all.insert(all.begin(), {classification_term(output.logits, batch.labels), texture});
    return all;
  }

  std::vector<NamedMap> maps(const Model& model, const Tensor& images) const override {
    return flows_ ? flows_->score_maps(model.forward(images, {}).taps) : std::vector<NamedMap>{};
  }
  const Linear* texture_head() const override { return &texture_head_; }

 private:
  const Settings& settings_;
  Linear texture_head_;
  std::optional<Flows> flows_;
};

// Found by a search on validation data. Weaker decay lets the shape head pick up what is left of the texture.
void set_defaults(Settings& settings) {
  use_neighbouring_flows(settings);
  settings.ifm_weight = 0;
  settings.steps = 3000;
  settings.batch = 64;
  settings.optimizer = "adamw";
  settings.learning_rate = 5e-3;
  settings.schedule = "cosine";
  settings.warmup = 100;
  settings.weight_decay = 1.5;
}

}  // namespace

const MethodEntry kDual{"dual", set_defaults, construct<Dual>};

}  // namespace infoflow

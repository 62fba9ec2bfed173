// iCE's adversary: a classifier of the label from a bijective network's latent, without its logits.
#pragma once

#include "ifm/methods/method.h"

namespace infoflow {

class NuisanceClassifier : public Module {
 public:
  // The logits for nuisance[images, values].
  virtual Tensor operator()(const Tensor& nuisance) const = 0;
  // The network's term against this classifier, for a `weight` above zero.
  virtual Term opposition(const Tensor& nuisance, const Tensor& labels, float weight) const = 0;
  virtual OptimizerOptions optimizer_options(float learning_rate) const = 0;
};

// As iCE's authors have it: one MLP reads the whole latent, and the network raises its cross-entropy.
std::unique_ptr<NuisanceClassifier> make_flat_classifier(const MethodContext& context);
// A small MLP reads each position of the latent's maps, and its logits are averaged. It sees what lies all over an
// image, and little of a shape, so the network can defeat it and still classify. The network makes it unsure.
std::unique_ptr<NuisanceClassifier> make_pooled_classifier(const MethodContext& context);

}  // namespace infoflow

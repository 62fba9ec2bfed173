// A way to train a model: the terms of its loss, and whatever it learns beside the model.
#pragma once

#include "engine/optimizer.h"
#include "ifm/data/dataset.h"
#include "ifm/settings.h"
#include "models/model.h"

namespace infoflow {

struct TermInfo {
  std::string name, unit;
};

struct Term {
  TermInfo info;
  LossTerm loss;
};

// One value for each position of each image, as [images, height, width].
struct NamedMap {
  std::string name;
  Tensor values;
};

class Method : public Module {
 public:
  virtual std::vector<Term> terms(const Model& model, const Batch& batch, const StepCounter& counter) = 0;
  // For the report.
  virtual std::vector<NamedMap> maps(const Model& /*model*/, const Tensor& /*images*/) const { return {}; }
  // A second head on the model's features, which is scored against the texture in place of the model's own.
  virtual const Linear* texture_head() const { return nullptr; }

  // Applies the gradients of the method's own parameters.
  virtual void update(const StepCounter& counter);
  // Those parameters, and their optimisers' moments.
  std::vector<NamedTensor> state() const;

 protected:
  std::unique_ptr<Optimizer> optimizer_;       // for a critic or an adversary
  std::unique_ptr<Optimizer> head_optimizer_;  // for what learns as the model does
};

struct MethodContext {
  const Settings& settings;
  const Model& model;
  Initializer& initializer;
  DType dtype;
  const Schema& schema;
};

std::vector<std::string> method_names();
Settings method_defaults(const std::string& name);
std::unique_ptr<Method> make_method(const MethodContext& context);

// The model's.
OptimizerOptions optimizer_options(const Settings& settings);

// The classifier's cross-entropy, with a weight of 1.
Term classification_term(const Tensor& logits, const Tensor& labels, const std::string& name = "loss");

}  // namespace infoflow

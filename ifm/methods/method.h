// A way to train a network: its phases, the terms of its loss, and whatever it learns beside the model.
// Each method's file defines one MethodEntry, and methods.def lists them.
#pragma once

#include <optional>

#include "engine/optimizer.h"
#include "ifm/analysis/inference.h"
#include "ifm/methods/term.h"

namespace infoflow {

struct Term {
  TermInfo info;
  LossTerm loss;  // with no weight, it is only logged
};

// One step's forward pass.
struct Loss {
  Tensor logits;  // of the model's own head, for the training accuracy
  Tensor labels;  // of those logits' rows, if they are not the batch's
  std::vector<Term> terms;
};

// One value for each position of each image, as [images, height, width].
struct NamedMap {
  std::string name;
  Tensor values;
};

struct PhaseContext {
  Inference& inference;
  const Watch& watch;  // long work must call its `poll`
};

// A checkpoint lies between two phases, or between two steps of the descent. Any other phase that is stopped runs
// again, so it must give the same result each time, and change the weights and tables only at its end.
struct Phase {
  enum class Kind : std::uint8_t {
    descent,  // steps down the gradient of `loss`; a method has at most one
    infer,    // fills the method's tables
    fit       // sets weights, which replace all that were selected before
  };

  std::string name;
  Kind kind = Kind::descent;
  std::function<void(const PhaseContext&)> run;  // none for the descent
};

struct MethodContext {
  const Settings& settings;
  Network& network;
  const Dataset& data;

  Initializer& initializer() const { return network.method_initializer(); }
  DType dtype() const { return network.target().dtype; }
  Device device() const { return network.target().device; }
};

class Method : public Module {
 public:
  explicit Method(const MethodContext& context)
      : settings_(context.settings), network_(context.network), data_(context.data) {}

  virtual std::vector<Phase> phases() { return {descent()}; }
  // By default, the classifier's cross-entropy alone. It also runs with no step behind it, so it must change nothing.
  virtual Loss loss(const Batch& batch, const StepCounter& counter);
  // Applies the gradients of the method's own parameters, and changes whatever else a step should.
  virtual void update(const StepCounter& counter);
  // For the report.
  virtual std::vector<NamedMap> maps(const Tensor& /*images*/) const { return {}; }

  // Its own tensors, their optimisers' moments, and its tables.
  std::vector<NamedTensor> state() const;

 protected:
  static Phase descent() { return {.name = "descent"}; }
  // The cross-entropy, with the batch's example weights and the run's label smoothing. Its own weight is 1.
  Term classification(const Tensor& logits, const Batch& batch, const std::string& name = "loss") const;
  // fp32 values that phases and steps hand on, such as a weight for each training example. Checkpoints hold them.
  const Tensor& add_table(const std::string& name, const Shape& shape, float value);

  const Settings& settings_;
  const Network& network_;
  const Dataset& data_;
  std::vector<std::unique_ptr<Optimizer>> optimizers_;

 private:
  std::deque<Tensor> tables_;
  std::vector<NamedTensor> table_names_;
};

// How a method trains on people's own images.
struct NaturalRecipe {
  Overrides defaults;  // they go before those of the common recipes for such images
  int views = 1;       // of each image in a step, so a batch has that many times fewer images
};

struct MethodEntry {
  // What it makes of a backbone.
  enum class Backbone : std::uint8_t {
    reshapes,  // it works on pixels or maps, so the backbone must train. It brings its own recipe
    any,       // it takes steps, also where only the head trains
    solves,    // with a frozen one it solves for the head, unless steps are asked for
    refits     // it solves for the head in the end, and takes steps only to train the backbone
  };

  std::string name, summary;
  Backbone backbone = Backbone::any;
  std::string model;  // its default where there are no pretrained weights; empty for the data's own
  std::vector<const SettingGroup*> settings;
  // They are offered once the model is known. A count of steps may be a share of the run, such as "5%".
  std::function<Overrides(const Settings&)> defaults = [](const Settings&) { return Overrides{}; };
  // A method that brings its own recipe keeps that for such images too, unless this gives another.
  std::function<std::optional<NaturalRecipe>(const Settings&)> natural = [](const Settings&) { return std::nullopt; };
  std::vector<HeadInfo> heads;
  std::unique_ptr<Method> (*make)(const MethodContext&) = nullptr;
};

template <class Chosen>
std::unique_ptr<Method> construct(const MethodContext& context) {
  return std::make_unique<Chosen>(context);
}

extern const Setting<std::string> kMethod;

const std::vector<const MethodEntry*>& all_methods();
Names method_names();
const MethodEntry& method_of(const Settings& settings);

}  // namespace infoflow

// A model, its method and their optimisers: all that a training step changes.
#pragma once

#include "engine/program.h"
#include "ifm/method.h"

namespace infoflow {

// Starts the names of the texture head's tensors among a learner's weights.
inline constexpr const char* kTextureHeadPrefix = "texture-head.";

class Learner {
 public:
  // The steps whose terms the history holds.
  static constexpr int kHistoryRows = 50;

  Learner(const Settings& settings, const Dataset& data, const Target& target);

  const Target& target() const { return target_; }
  Model& model() const { return *model_; }
  Method& method() const { return *method_; }
  const StepCounter& counter() const { return counter_; }

  // Composes a batch, runs forward and backward, and updates the weights. Recorded at the first call.
  Program& step();
  // The same, ready to run as the step of this number.
  Program& staged_step(int number);
  // Known once the step is recorded.
  const std::vector<TermInfo>& terms() const { return terms_; }
  // [kHistoryRows, terms]. Step s is in row s % kHistoryRows.
  const Tensor& history() const { return history_; }

  // All that testing needs: the model's tensors, and those of a texture head.
  std::vector<NamedTensor> weights() const;
  // Everything that a resume needs but the step's number.
  std::vector<NamedTensor> state();
  // Takes only the model's and the method's tensors from an exported state.
  void import_weights(const TensorMap& state, const std::string& source) const;

 private:
  void record();

  Settings settings_;
  const Dataset& data_;
  Target target_;
  StepCounter counter_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<Optimizer> optimizer_;
  std::unique_ptr<Method> method_;
  std::vector<TermInfo> terms_;
  Tensor history_;
  std::unique_ptr<Loader> loader_;
  std::unique_ptr<Program> step_;
};

std::unique_ptr<Model> make_model(const Settings& settings, const Schema& schema, const Target& target);

// Sets the thread count, and chooses the device and precision.
Target prepare_machine(const Settings& settings);

}  // namespace infoflow

// A network, its method and their optimisers: all that training changes.
#pragma once

#include "ifm/methods/balance.h"
#include "ifm/methods/method.h"

namespace infoflow {

class Learner {
 public:
  // The steps whose terms the history holds.
  static constexpr int kHistoryRows = 50;

  // `initialize` may load weights into the network, before any are frozen.
  Learner(Settings settings, const Dataset& data, const Watch& watch,
          const std::function<void(const Network&)>& initialize = {});

  const Network& network() const { return network_; }
  Method& method() const { return *method_; }
  Inference& inference() { return inference_; }
  const StepCounter& counter() const { return counter_; }

  // Makes a batch, runs forward and backward, and updates the weights. Recorded at the first call.
  Program& step();
  // The same, ready to run as the step of this number.
  Program& staged_step(int number);
  // The loss's, then the training accuracy. Known once the step is recorded.
  const std::vector<TermInfo>& terms() const { return terms_; }
  // [kHistoryRows, terms]. Step s is in row s % kHistoryRows.
  const Tensor& history() const { return history_; }
  // Of the latest step.
  const Tensor& logits() const { return logits_; }

  // Running moments trail the weights by ten steps, and start from other data. This measures them afresh.
  void refresh_norms();

  // Everything that a resume needs but the step's number and the frozen weights.
  std::vector<NamedTensor> state();

 private:
  Stream training_stream() const;
  void record();

  Settings settings_;
  const Dataset& data_;
  Network network_;
  Inference inference_;
  StepCounter counter_, norm_counter_;
  Balance balance_;
  std::unique_ptr<Optimizer> optimizer_;  // none in a run that takes no steps
  std::unique_ptr<Method> method_;
  std::vector<TermInfo> terms_;
  Tensor history_, logits_;
  std::unique_ptr<Loader> loader_, norm_loader_;
  std::unique_ptr<Program> step_, norm_step_;
};

}  // namespace infoflow

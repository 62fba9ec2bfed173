// The step number, on the device, where schedules and random draws read it.
#pragma once

#include "engine/tensor.h"
#include "kernels/step.h"

namespace infoflow {

using kernels::Decay;
using kernels::Schedule;

class StepCounter {
 public:
  explicit StepCounter(Device device)
      : step_(Tensor::zeros({}, DType::i32, device)), turn_(Tensor::zeros({}, DType::i32, device)) {}

  const Tensor& tensor() const { return step_; }
  // Calls that claim to write this run one after another, also in a graph.
  const Tensor& turn() const { return turn_; }
  void set(int step) const { step_.assign(std::vector{step}); }

  // The schedule's value at this step, as an fp32 scalar.
  Tensor value_of(const Schedule& schedule) const;
  // Ends a step. First stores the scalars in row `step % rows` of the fp32 history[rows, scalars].
  void advance(const std::vector<Tensor>& scalars = {}, const Tensor& history = {}) const;
  // Stores this step's i32 values in the table, after those of the steps before, as far as they fit.
  void collect(const Tensor& values, const Tensor& table) const;

 private:
  Tensor step_, turn_;
};

}  // namespace infoflow

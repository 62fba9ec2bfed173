// SGD, AdamW and Adamax, with a learning-rate schedule and gradient clipping.
#pragma once

#include <deque>

#include "engine/module.h"
#include "engine/step_counter.h"
#include "kernels/optimizer.h"

namespace infoflow {

using kernels::OptimizerOptions;
using kernels::Rule;

class Optimizer {
 public:
  // Moves the parameters and their gradients into flat buffers, so that one launch updates them all. If ops read them
  // in bf16, it keeps that copy too. Frozen parameters are left out.
  Optimizer(const std::vector<NamedTensor>& parameters, const OptimizerOptions& options, DType compute = DType::f32);
  // Neighbouring groups with equal factors share a launch. Clipping takes the norm of all groups together.
  Optimizer(const std::vector<ParameterGroup>& groups, const OptimizerOptions& options, DType compute = DType::f32);

  // Averages the gradients over the ranks, applies and clears them. One that nothing has reached is zero.
  void step(const StepCounter& counter) const;
  // The moments, named "first.<parameter>" and "second.<parameter>".
  const std::vector<NamedTensor>& state() const { return state_; }

 private:
  // A range of the flat buffers that has one rate and one decay.
  struct Segment {
    int begin = 0, end = 0;
    float rate = 1.0F, decay = 1.0F;
  };

  void adopt(const NamedTensor& parameter, int offset);
  void update(const Segment& segment, const StepCounter& counter, const Tensor& squared_norm) const;

  OptimizerOptions options_;
  std::vector<Segment> segments_;
  std::vector<Tensor> parameters_;
  Tensor weights_, gradients_, first_moment_, second_moment_, bf16_weights_;
  std::deque<Tensor> moments_;
  std::vector<NamedTensor> state_;
};

}  // namespace infoflow

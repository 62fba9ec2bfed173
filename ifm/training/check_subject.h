// One side of a check: a learner that takes a step, or predicts, from given weights, and shows what came of it.
#pragma once

#include "ifm/training/learner.h"

namespace infoflow {

struct Quantity {
  enum class Kind : std::uint8_t { values, losses, gradients, state };

  std::string name;
  Kind kind = Kind::values;
  std::vector<float> values;
};

// In the same order on each side.
using Observed = std::vector<Quantity>;
// Runs a Program call by call. Where there is none, it runs as in training.
using Runner = std::function<void(const Program&)>;

class CheckSubject {
 public:
  // Its work on the CPU uses `isa`. On the CPU in fp32, `image_jitter` may be a scalar: each pixel then moves by up to
  // that share of itself.
  CheckSubject(const Settings& settings, std::unique_ptr<Dataset> data, kernels::cpu::Isa isa,
               const std::function<void(const Network&)>& initialize, const Tensor& image_jitter = {});

  const Target& target() const { return data_->target(); }
  kernels::cpu::Isa isa() const { return isa_; }
  TensorMap state() const { return export_tensors(learner_->state()); }
  TensorMap weights() const { return export_tensors(learner_->network().weights()); }

  Observed step(int number, const TensorMap& state, const Runner& run);
  // On a few training images.
  Observed predict(const TensorMap& weights, const Runner& run);

 private:
  Watch silent_;
  kernels::cpu::Isa isa_;
  std::unique_ptr<Dataset> data_;
  int predicted_images_;
  std::unique_ptr<Learner> learner_;
};

}  // namespace infoflow

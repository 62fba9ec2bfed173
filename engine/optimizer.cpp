#include "engine/optimizer.h"

#include "engine/ops/support.h"
#include "kernels/ranks.h"
#include "kernels/reduce.h"

namespace infoflow {
namespace {

// Keeps each parameter's bf16 copy on a cache line.
int slot_size(const NamedTensor& parameter) { return round_up(parameter.tensor->count(), 64); }

}  // namespace

Optimizer::Optimizer(const std::vector<NamedTensor>& parameters, const OptimizerOptions& options, DType compute)
    : options_(options) {
  require(!parameters.empty(), "an optimiser needs parameters");
  const Device device = parameters[0].tensor->device();
  std::int64_t total = 0;
  for (const NamedTensor& parameter : parameters) total += slot_size(parameter);
  require(total <= kMaxElements, "an optimiser can hold at most {} weights", kMaxElements);
  const auto flat = [&](DType dtype) { return Tensor::zeros({static_cast<int>(total)}, dtype, device); };
  weights_ = flat(DType::f32);
  gradients_ = flat(DType::f32);
  first_moment_ = flat(DType::f32);
  if (options.rule != Rule::sgd) second_moment_ = flat(DType::f32);
  if (compute == DType::bf16) bf16_weights_ = flat(DType::bf16);

  int offset = 0;
  for (const NamedTensor& parameter : parameters) {
    const auto slot = [&](const Tensor& buffer) {
      return buffer ? buffer.region(offset, parameter.tensor->shape()) : Tensor();
    };
    const Tensor moved = with_gradient(slot(weights_));
    moved.node()->gradient = slot(gradients_);
    moved.node()->bf16_copy = slot(bf16_weights_);
    moved.assign(parameter.tensor->to_floats());
    parameters_.push_back(*parameter.tensor = moved);
    state_.push_back({"first." + parameter.name, &moments_.emplace_back(slot(first_moment_)), parameter.flat_in_file});
    if (second_moment_) {
      state_.push_back(
          {"second." + parameter.name, &moments_.emplace_back(slot(second_moment_)), parameter.flat_in_file});
    }
    offset += slot_size(parameter);
  }
}

void Optimizer::step(const StepCounter& counter) const {
  const Scope scope("optimizer");
  const Device device = weights_.device();
  for (const Tensor& parameter : parameters_) {
    if (!gradient_of(parameter)) ops::fill(device, gradient_sink(parameter), 0.0F);
    clear_gradient(parameter);
  }
  if (kernels::ranks().count > 1) launch(device, kernels::AverageOverRanks{gradients_.out(), counter.turn().out()});
  Tensor squared_norm;
  if (options_.clip_norm > 0.0F) {
    squared_norm = Tensor::empty({}, DType::f32, device);
    launch(device, kernels::Sum{.x = gradients_.in(),
                                .out = overwriting(squared_norm.out()),
                                .length = gradients_.count(),
                                .squares = true});
  }
  launch(device,
         kernels::OptimizerStep{options_, counter.tensor().in(), gradients_.in(), squared_norm.in(), weights_.out(),
                                first_moment_.out(), second_moment_.out(), bf16_weights_.out()});
}

}  // namespace infoflow

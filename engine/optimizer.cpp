#include "engine/optimizer.h"

#include <algorithm>

#include "engine/ops/support.h"
#include "kernels/ranks.h"
#include "kernels/reduce.h"

namespace infoflow {
namespace {

// Keeps each parameter's bf16 copy on a cache line.
int slot_size(const NamedTensor& parameter) { return round_up(parameter.tensor->count(), 64); }

std::vector<ParameterGroup> without_frozen(std::vector<ParameterGroup> groups) {
  for (ParameterGroup& group : groups) {
    std::erase_if(group.parameters, [](const NamedTensor& parameter) { return parameter.tensor->is_frozen(); });
  }
  std::erase_if(groups, [](const ParameterGroup& group) { return group.parameters.empty(); });
  return groups;
}

Tensor region_if_kept(const Tensor& buffer, int offset, const Shape& shape) {
  return buffer ? buffer.region(offset, shape) : Tensor();
}

}  // namespace

Optimizer::Optimizer(const std::vector<NamedTensor>& parameters, const OptimizerOptions& options, DType compute)
    : Optimizer(std::vector{ParameterGroup{.parameters = parameters}}, options, compute) {}

Optimizer::Optimizer(const std::vector<ParameterGroup>& groups, const OptimizerOptions& options, DType compute)
    : options_(options) {
  const std::vector<ParameterGroup> trained = without_frozen(groups);
  require(!trained.empty(), "an optimiser needs parameters that are not frozen");
  std::int64_t total = 0;
  for (const ParameterGroup& group : trained) {
    require(group.rate >= 0.0F && group.decay >= 0.0F, "the group '{}' needs a rate and a decay of zero or more",
            group.name);
    for (const NamedTensor& parameter : group.parameters) total += slot_size(parameter);
  }
  require(total <= kMaxElements, "an optimiser can hold at most {} weights", kMaxElements);
  const Device device = trained[0].parameters[0].tensor->device();
  const auto flat = [&](DType dtype) { return Tensor::zeros({static_cast<int>(total)}, dtype, device); };
  weights_ = flat(DType::f32);
  gradients_ = flat(DType::f32);
  first_moment_ = flat(DType::f32);
  if (options.rule != Rule::sgd) second_moment_ = flat(DType::f32);
  if (compute == DType::bf16) bf16_weights_ = flat(DType::bf16);

  int offset = 0;
  for (const ParameterGroup& group : trained) {
    if (segments_.empty() || segments_.back().rate != group.rate || segments_.back().decay != group.decay) {
      segments_.push_back({.begin = offset, .rate = group.rate, .decay = group.decay});
    }
    for (const NamedTensor& parameter : group.parameters) {
      adopt(parameter, offset);
      offset += slot_size(parameter);
    }
    segments_.back().end = offset;
  }
}

void Optimizer::adopt(const NamedTensor& parameter, int offset) {
  const auto slot = [&](const Tensor& buffer) { return region_if_kept(buffer, offset, parameter.tensor->shape()); };
  const auto add_state = [&](const std::string& prefix, const Tensor& buffer) {
    moments_.push_back(slot(buffer));
    state_.push_back({prefix + parameter.name, &moments_.back(), parameter.flat_in_file});
  };
  const Tensor moved = with_gradient(slot(weights_));
  moved.node()->gradient = slot(gradients_);
  moved.node()->bf16_copy = slot(bf16_weights_);
  moved.assign(parameter.tensor->to_floats());
  *parameter.tensor = moved;
  parameters_.push_back(moved);
  add_state("first.", first_moment_);
  if (second_moment_) add_state("second.", second_moment_);
}

void Optimizer::step(const StepCounter& counter) const {
  require(std::ranges::none_of(parameters_, &Tensor::is_frozen),
          "freeze parameters before their optimiser is made, not after");
  const Scope scope("optimizer");
  const Device device = weights_.device();
  for (const Tensor& parameter : parameters_) {
    if (!gradient_of(parameter)) ops::fill(device, gradient_sink(parameter), 0.0F);
    clear_gradient(parameter);
  }
  if (kernels::ranks().count > 1) {
    launch(device, kernels::AverageOverRanks{.values = gradients_.out(), .turn = counter.turn().out()});
  }
  Tensor squared_norm;
  if (options_.clip_norm > 0.0F) {
    squared_norm = Tensor::empty({}, DType::f32, device);
    launch(device, kernels::Sum{.x = gradients_.in(),
                                .out = overwriting(squared_norm.out()),
                                .length = gradients_.count(),
                                .squares = true});
  }
  for (const Segment& segment : segments_) update(segment, counter, squared_norm);
}

void Optimizer::update(const Segment& segment, const StepCounter& counter, const Tensor& squared_norm) const {
  const auto part = [&](const Tensor& buffer) {
    return region_if_kept(buffer, segment.begin, {segment.end - segment.begin});
  };
  OptimizerOptions options = options_;
  options.learning_rate.peak *= segment.rate;
  options.weight_decay *= segment.decay;
  launch(weights_.device(), kernels::OptimizerStep{.options = options,
                                                   .step = counter.tensor().in(),
                                                   .gradients = part(gradients_).in(),
                                                   .squared_norm = squared_norm.in(),
                                                   .weights = part(weights_).out(),
                                                   .first_moment = part(first_moment_).out(),
                                                   .second_moment = part(second_moment_).out(),
                                                   .bf16_weights = part(bf16_weights_).out()});
}

}  // namespace infoflow

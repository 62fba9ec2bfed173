#include "engine/module.h"

#include <cmath>

#include "engine/blank_parameters.h"
#include "engine/pages.h"
#include "engine/recording.h"

namespace infoflow {
namespace {

thread_local int blank_scopes = 0;

Shape file_shape(const NamedTensor& named) {
  const Shape& shape = named.tensor->shape();
  if (shape.size() != 4) return shape;
  return named.flat_in_file ? Shape{shape[0], shape[3] * shape[1] * shape[2]}
                            : Shape{shape[0], shape[3], shape[1], shape[2]};
}

// Swaps the taps and the channels of each filter of a 4D tensor. The result is `values` itself, or is in `scratch`.
const std::vector<float>& swap_layout(const std::vector<float>& values, const Shape& shape, bool to_file,
                                      std::vector<float>& scratch) {
  if (shape.size() != 4 || shape[1] * shape[2] == 1) return values;
  const std::ptrdiff_t rows = to_file ? shape[1] * shape[2] : shape[3];
  const std::ptrdiff_t columns = to_file ? shape[3] : shape[1] * shape[2];
  reserve_pages(scratch, values.size());
  scratch.resize(values.size());
  float* to = scratch.data();
  for (std::ptrdiff_t first = 0; first < std::ssize(values); first += rows * columns) {
    for (std::ptrdiff_t column = 0; column < columns; ++column, to += rows) {
      for (std::ptrdiff_t row = 0; row < rows; ++row) to[row] = values[first + row * columns + column];
    }
  }
  return scratch;
}

void append(std::vector<NamedTensor>& to, const std::vector<NamedTensor>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

}  // namespace

void freeze(const std::vector<NamedTensor>& parameters, DType compute) {
  require(Recording::current() == nullptr, "parameters cannot be frozen while a step is being recorded");
  for (const NamedTensor& parameter : parameters) {
    require(parameter.tensor->node() != nullptr, "'{}' is not a parameter, so it cannot be frozen", parameter.name);
    GradientNode& node = *parameter.tensor->node();
    node.frozen = true;
    if (compute == DType::bf16 && !node.bf16_copy) node.bf16_copy = cast(parameter.tensor->detach(), compute);
  }
}

TensorMap export_tensors(const std::vector<NamedTensor>& tensors) {
  TensorMap stored;
  std::vector<float> scratch;
  for (const NamedTensor& named : tensors) {
    stored[named.name] = {file_shape(named),
                          swap_layout(named.tensor->to_floats(), named.tensor->shape(), true, scratch)};
  }
  return stored;
}

void import_tensors(const std::vector<NamedTensor>& tensors, const TensorMap& stored, const std::string& source) {
  for (const NamedTensor& named : tensors) {
    const auto found = stored.find(named.name);
    require(found != stored.end(), "{} has no tensor '{}'", source, named.name);
    require(found->second.shape == file_shape(named), "'{}' in {} has the shape {}, but the model's is {}", named.name,
            source, to_string(found->second.shape), to_string(file_shape(named)));
  }
  std::vector<float> scratch;
  for (const NamedTensor& named : tensors) {
    named.tensor->assign(swap_layout(stored.at(named.name).values, named.tensor->shape(), false, scratch));
  }
}

BlankParameters::BlankParameters() { ++blank_scopes; }
BlankParameters::~BlankParameters() { --blank_scopes; }

Tensor Initializer::uniform(const Shape& shape, int fan_in) {
  const float bound = 1.0F / std::sqrt(static_cast<float>(fan_in));
  ++random_.stream;
  if (blank_scopes > 0) return Tensor::persistent(shape, DType::f32, device_);
  return random_uniform({.random = random_, .device = device_}, shape, -bound, bound);
}

Tensor Initializer::constant(const Shape& shape, float value) const {
  return Tensor::from(std::vector(count_elements(shape), value), shape, device_);
}

std::vector<NamedTensor> Module::tensors() const {
  std::vector<NamedTensor> all = parameters_;
  append(all, buffers_);
  return all;
}

std::vector<Moments> Module::moving_moments() const {
  std::vector<Moments> moving;
  for (const Norm& norm : norms_) {
    if (!norm.weight->is_frozen()) moving.push_back(*norm.running);
  }
  return moving;
}

void Module::add_parameter(const NamedTensor& parameter) {
  *parameter.tensor = with_gradient(*parameter.tensor);
  parameters_.push_back(parameter);
}

void Module::add_running_moments(Moments& running, const Tensor& weight) {
  add_buffer({"running_mean", &running.mean});
  add_buffer({"running_var", &running.variance});
  norms_.push_back({&running, &weight});
}

void Module::add_child(const std::string& name, const Module& child) {
  append(parameters_, with_prefix(name + '.', child.parameters_));
  append(buffers_, with_prefix(name + '.', child.buffers_));
  norms_.insert(norms_.end(), child.norms_.begin(), child.norms_.end());
}

std::vector<NamedTensor> with_prefix(const std::string& prefix, std::vector<NamedTensor> tensors) {
  for (NamedTensor& named : tensors) named.name.insert(0, prefix);
  return tensors;
}

}  // namespace infoflow

#include "engine/autograd.h"

#include <algorithm>
#include <map>
#include <utility>

#include "engine/launch.h"
#include "kernels/elementwise.h"

namespace infoflow {
namespace {

thread_local int no_gradient_depth = 0;
thread_local std::uint64_t ops_recorded = 0;

}  // namespace

NoGradient::NoGradient() { ++no_gradient_depth; }
NoGradient::~NoGradient() { --no_gradient_depth; }

Tensor with_gradient(const Tensor& tensor) {
  Tensor leaf = tensor;
  leaf.set_node(std::make_shared<GradientNode>());
  return leaf;
}

Tensor gradient_of(const Tensor& leaf) {
  return leaf.node() && leaf.node()->has_gradient ? leaf.node()->gradient.reshape(leaf.shape()) : Tensor();
}

void clear_gradient(const Tensor& leaf) {
  GradientNode& node = *leaf.node();
  if (node.borrowed) node.gradient = {};
  node.has_gradient = node.borrowed = false;
}

bool needs_backward(const std::vector<Tensor>& inputs) {
  return no_gradient_depth == 0 && std::ranges::any_of(inputs, &Tensor::requires_gradient);
}

void record_backward(Tensor& result, const std::vector<Tensor>& inputs, Backward pass) {
  if (!needs_backward(inputs)) return;
  auto node = std::make_shared<GradientNode>();
  node->backward = std::move(pass);
  for (const Tensor& input : inputs) {
    if (input.requires_gradient()) node->inputs.push_back(input.node());
  }
  node->shape = result.shape();
  node->scope = Scope::path();
  node->sequence = ++ops_recorded;
  result.set_node(std::move(node));
}

kernels::Sink gradient_sink(const Tensor& input) {
  if (!input.requires_gradient()) return {};
  GradientNode& node = *input.node();
  if (!node.gradient || node.borrowed) {
    const Tensor own = Tensor::empty(input.shape(), input.dtype(), input.device());
    if (node.borrowed) launch(input.device(), kernels::copy_call(node.gradient.in(), overwriting(own.out())));
    node.gradient = own;
    node.borrowed = false;
  }
  return {node.gradient.out(), std::exchange(node.has_gradient, true)};
}

void pass_gradient(const Tensor& input, const Tensor& gradient) {
  if (!input.requires_gradient()) return;
  GradientNode& node = *input.node();
  if (node.gradient || gradient.dtype() != input.dtype()) {
    return launch(input.device(), kernels::copy_call(gradient.in(), gradient_sink(input)));
  }
  node.gradient = gradient.detach();
  node.has_gradient = node.borrowed = true;
}

void backward(const std::vector<LossTerm>& terms) {
  const NoGradient no_gradient;
  // An op is recorded after its inputs, so the newest that is waiting has all of its gradient.
  std::map<std::uint64_t, std::shared_ptr<GradientNode>, std::greater<>> waiting;
  const auto enqueue = [&](const std::shared_ptr<GradientNode>& node) {
    require(!node->spent, "this graph's backward pass has already run");
    if (node->backward) waiting.emplace(node->sequence, node);
  };
  for (const auto& [value, weight] : terms) {
    require(value.count() == 1 && weight.count() == 1, "a loss term must be one number, not {}",
            to_string(value.shape()));
    require(value.requires_gradient(), "a loss term depends on nothing that has a gradient");
    enqueue(value.node());
    pass_gradient(value, weight);
  }
  while (!waiting.empty()) {
    const std::shared_ptr<GradientNode> node = std::move(waiting.extract(waiting.begin()).mapped());
    for (const auto& input : node->inputs) enqueue(input);
    const Scope scope(node->scope.substr(node->scope.find('/') + 1));  // the outermost named the forward phase
    if (node->has_gradient) node->backward(node->gradient.reshape(node->shape));
    *node = {.spent = true};
  }
}

void backward(const Tensor& loss) { backward({{.value = loss, .weight = Tensor::scalar(1.0F, loss.device())}}); }

}  // namespace infoflow

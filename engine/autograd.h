// Reverse-mode differentiation. An op records its backward pass beside its forward one.
#pragma once

#include <functional>

#include "engine/tensor.h"

namespace infoflow {

using Backward = std::function<void(const Tensor& gradient)>;

struct GradientNode {
  Tensor gradient;  // has the tensor's type
  bool has_gradient = false;
  bool borrowed = false;  // the gradient is another tensor's, and must be copied before it is added to

  Backward backward;  // empty for a leaf
  std::vector<std::shared_ptr<GradientNode>> inputs;
  Shape shape;
  std::string scope;
  std::uint64_t sequence = 0;
  bool spent = false;

  Tensor bf16_copy;     // of a parameter, kept current by its optimiser
  bool frozen = false;  // a parameter that is not trained
};

// The same data, as a leaf whose gradient is wanted.
Tensor with_gradient(const Tensor& tensor);
// A leaf's gradient; undefined if none has reached it.
Tensor gradient_of(const Tensor& leaf);
void clear_gradient(const Tensor& leaf);

// A scalar, and the scalar factor that it has in the loss.
struct LossTerm {
  Tensor value, weight;
};

// Adds the gradient of the terms' weighted sum to every leaf, and frees the graph. The sum itself is never computed, so
// no term's backward pass waits for another's forward pass.
void backward(const std::vector<LossTerm>& terms);
void backward(const Tensor& loss);

// While one exists, ops on this thread record nothing.
class NoGradient {
 public:
  NoGradient();
  ~NoGradient();
  NoGradient(const NoGradient&) = delete;
  NoGradient& operator=(const NoGradient&) = delete;
};

// For writing ops.

bool needs_backward(const std::vector<Tensor>& inputs);
// `pass` gets the gradient of `result`. It may hold `result.detach()`, but not `result`, which would hold itself.
void record_backward(Tensor& result, const std::vector<Tensor>& inputs, Backward pass);
// Where a kernel must put the input's gradient; absent if it has none.
kernels::Sink gradient_sink(const Tensor& input);
// Gives the input this gradient as it is, with no copy where that is possible.
void pass_gradient(const Tensor& input, const Tensor& gradient);

}  // namespace infoflow

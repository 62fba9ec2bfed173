// The differentiable operations of a transformer. Tokens are [images, tokens, channels].
#pragma once

#include "engine/ops.h"

namespace infoflow {

// Along the last axis. The result has the type `dtype`, so an fp32 residual stream can feed bf16 products.
Tensor layer_norm(const Tensor& x, const Tensor& gamma, const Tensor& beta, float epsilon, DType dtype);

// The exact form, with the error function.
Tensor gelu(const Tensor& x);

// residual + scale * x, with one scale for each channel. The residual and the result are fp32.
Tensor layer_scale(const Tensor& x, const Tensor& scale, const Tensor& residual);

// Of an fp32 map. The grid's corners are not aligned.
Tensor resize_bicubic(const Tensor& x, int height, int width);

// Self-attention over tokens that hold their query, key and value side by side. A head's size is a multiple of 8, and
// at most 64. If `first_token` is set, it receives how much the first token attends to each, as the mean over the
// heads: fp32 [images, tokens], with no gradient.
Tensor attention(const Tensor& qkv, int heads, Tensor* first_token = nullptr);

// 1 for the fp32 scores whose place along the last axis, from the highest down, is in [begin, end), and 0 for the
// others. It has no gradient.
Tensor rank_mask(const Tensor& scores, int begin, int end);

struct LinearWeights {
  Tensor weight, bias;
};
struct AfterLinear {
  bool gelu = false;
  Tensor scale, residual;  // if defined, a `layer_scale` comes last
};
// The outputs of up to three linear layers of one shape, side by side. It is one pass where no gradient is needed.
Tensor fused_linear(const Tensor& x, const std::vector<LinearWeights>& layers, const AfterLinear& after = {});

}  // namespace infoflow

// A transformer's layers in naive float64, as in reference.h.
#pragma once

#include "tests/reference/reference.h"

namespace infoflow::reference {

struct LayerNorm {
  Values y, dx, dgamma;
};
LayerNorm layer_norm(const Values& x, const Values& gamma, const Values& beta, double epsilon, const Values& dy);

Differentiated gelu(const Values& x, const Values& dy);

Differentiated resize_bicubic(const MapShape& in, int height, int width, const Values& x, const Values& dy);

struct AttentionExtents {
  int images, tokens, heads, head_size;
};
struct Attention {
  Values y, dqkv;
  Values first_token;  // its weights, as the mean over the heads
};
Attention attention(const AttentionExtents& extents, const Values& qkv, const Values& dy);

}  // namespace infoflow::reference

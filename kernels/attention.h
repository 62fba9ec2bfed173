// Multi-head self-attention, softmax(q k^T / sqrt(head size)) v. No kernel keeps the matrix of scores.
#pragma once

#include <cmath>
#include <numbers>

#include "kernels/view.h"

namespace infoflow::kernels {

// A head's size is a multiple of the first, and at most the second.
inline constexpr int kHeadSizeStep = 8, kMaxHeadSize = 64;

// The input qkv is [images, tokens, 3, heads, head size], and the output y is [images, tokens, heads, head size].
struct AttentionShape {
  int images = 0, tokens = 0, heads = 0, head_size = 0;

  INFOFLOW_HD int channels() const { return heads * head_size; }
  INFOFLOW_HD int qkv_stride() const { return 3 * channels(); }
  // A sequence is one head of one image.
  INFOFLOW_HD int sequences() const { return images * heads; }
  // Where its first query lies. The key is channels() further on, and the value as far again.
  INFOFLOW_HD int qkv_offset(int sequence) const {
    return sequence / heads * tokens * qkv_stride() + sequence % heads * head_size;
  }
  INFOFLOW_HD int y_offset(int sequence) const {
    return sequence / heads * tokens * channels() + sequence % heads * head_size;
  }
  INFOFLOW_HD float scale() const { return 1.0F / sqrtf(static_cast<float>(head_size)); }
  // The kernels' exponentials and logarithms are to base 2.
  INFOFLOW_HD float exponent_scale() const { return std::numbers::log2e_v<float> * scale(); }
  INFOFLOW_HD double product_flops() const { return 2.0 * images * tokens * tokens * channels(); }
};

struct AttentionForward {
  static constexpr const char* name = "attention_forward";
  AttentionShape shape;
  In qkv;
  Out y;
  Out log_sums;  // fp32 [images, heads, tokens]: the logarithm of each softmax's denominator
  Out workspace;

  void views(auto&& visit) { visit(qkv, y, log_sums, workspace); }
  double flops() const { return 2 * shape.product_flops(); }
};

// Computes the scores again.
struct AttentionBackward {
  static constexpr const char* name = "attention_backward";
  AttentionShape shape;
  In qkv, y, log_sums, dy;
  Sink dqkv;
  Out workspace;

  void views(auto&& visit) { visit(qkv, y, log_sums, dy, dqkv, workspace); }
  double flops() const { return 5 * shape.product_flops(); }
};

// shares[images, tokens]: how much the first token attends to each, as the mean over the heads.
struct FirstTokenAttention {
  static constexpr const char* name = "first_token_attention";
  AttentionShape shape;
  In qkv, log_sums;
  Out shares;  // fp32

  void views(auto&& visit) { visit(qkv, log_sums, shares); }

  INFOFLOW_HD int items() const { return shares.count; }
  INFOFLOW_HD void compute(int item) const {
    float total = 0.0F;
    for (int head = 0; head < shape.heads; ++head) {
      const int sequence = item / shape.tokens * shape.heads + head;
      const int query = shape.qkv_offset(sequence);
      const int key = query + item % shape.tokens * shape.qkv_stride() + shape.channels();
      float score = 0.0F;
      for (int i = 0; i < shape.head_size; ++i) score += qkv.load(query + i) * qkv.load(key + i);
      total += exp2f(score * shape.exponent_scale() - log_sums.as()[sequence * shape.tokens]);
    }
    shares.as()[item] = total / static_cast<float>(shape.heads);
  }
};

// Marks with 1 the scores[rows, columns] whose place in their row, from the highest down, is in [begin, end).
// Of equal scores the earlier comes first.
struct RankMask {
  static constexpr const char* name = "rank_mask";
  In scores;  // fp32
  Out mask;   // fp32
  int columns = 0, begin = 0, end = 0;

  void views(auto&& visit) { visit(scores, mask); }

  INFOFLOW_HD int items() const { return mask.count; }
  INFOFLOW_HD void compute(int item) const {
    const int own = item % columns;
    const float* row = scores.as() + item - own;
    int place = 0;
    for (int other = 0; other < own; ++other) place += row[other] >= row[own] ? 1 : 0;
    for (int other = own + 1; other < columns; ++other) place += row[other] > row[own] ? 1 : 0;
    mask.as()[item] = place >= begin && place < end ? 1.0F : 0.0F;
  }
};

}  // namespace infoflow::kernels

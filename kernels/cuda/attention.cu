// The softmax is computed online (Milakov and Gimelshein, 2018): each query keeps the highest exponent so far, and
// shrinks what it has summed whenever that rises. So a tile's scores never leave the registers.
#include <limits>

#include "kernels/cuda/attention_tiles.cuh"

namespace infoflow::kernels::cuda {
namespace {

constexpr float kLowest = std::numeric_limits<float>::lowest();

// Over the four lanes that share a row.
INFOFLOW_DEVICE float row_maximum(float value) {
  value = fmaxf(value, shuffle_xor(value, 1));
  return fmaxf(value, shuffle_xor(value, 2));
}

template <class T>
__global__ void __launch_bounds__(kAttentionThreads) attention_forward(const __grid_constant__ AttentionForward call) {
  const AttentionShape& shape = call.shape;
  const OwnRows own(shape);
  const QkvMatrices<const T> qkv(call.qkv.as<T>(), shape, own.sequence);
  T* queries = shared_memory<T>();
  fetch_tile<kOwnRows>(queries, qkv.queries, own.first, shape);

  const float scale = shape.exponent_scale();
  Floats<2> highest{kLowest, kLowest};
  Floats<2> totals{};  // of this lane's columns
  HeadRows sums;
  stream_tiles(queries + kOwnTile<T>, qkv.keys, qkv.values, shape, own, [&](int first, const T* keys, const T* values) {
    Scores scores = row_products(queries, keys);
    Floats<2> raised = highest;
    for_each_held(scores, [&](int half, int column, float& score) {
      score = first + column < shape.tokens ? score * scale : kLowest;
      raised[half] = fmaxf(raised[half], score);
    });
    Floats<2> shrink;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      raised[half] = row_maximum(raised[half]);
      shrink[half] = exp2f(highest[half] - raised[half]);
      totals[half] *= shrink[half];
    }
    highest = raised;
    for_each_held(sums, [&](int half, int /*column*/, float& sum) { sum *= shrink[half]; });
    for_each_held(scores, [&](int half, int /*column*/, float& score) {
      score = exp2f(score - highest[half]);
      totals[half] += score;
    });
    add_weighted_rows(sums, scores, values);
  });

  Floats<2> inverses;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const float total = warp_sum(totals[half], 1, 4);
    inverses[half] = 1.0F / total;
    if (own.token(half) < shape.tokens && lane_index() % 4 == 0) {
      call.log_sums.as()[own.sequence * shape.tokens + own.token(half)] = highest[half] + log2f(total);
    }
  }
  for_each_held(sums, [&](int half, int /*column*/, float& sum) { sum *= inverses[half]; });
  store_rows<T>(sums, {call.y.as<T>() + shape.y_offset(own.sequence), shape.channels()}, false, shape, own);
}

}  // namespace

template <>
std::int64_t workspace_floats(const AttentionForward& /*call*/) {
  return 0;
}

template <>
void run(const AttentionForward& call) {
  with_float_type(call.qkv.dtype, [&]<class T>() {
    launch(attention_forward<T>, OwnRows::blocks(call.shape), kAttentionThreads,
           sizeof(T) * (kOwnTile<T> + 4 * kStreamedTile<T>), call);
  });
}

template <>
void run(const FirstTokenAttention& call) {
  launch_each_item(call);
}

template <>
void run(const RankMask& call) {
  launch_each_item(call);
}

}  // namespace infoflow::kernels::cuda

// One kernel owns queries and another owns keys and values, and each computes the scores for itself. That costs two
// more products than a single kernel would, but no gradient is added to by two blocks, so the bits never change.
#include "kernels/cuda/attention_tiles.cuh"

namespace infoflow::kernels::cuda {
namespace {

// A softmax's gradient is relative to the weighted mean of its weights' gradients, which equals y . dy. The workspace
// gets these means, as [images, heads, tokens]. Each is summed by kLanesPerMean lanes.
constexpr int kLanesPerMean = kMaxHeadSize / kHeadSizeStep;

template <class T>
__global__ void __launch_bounds__(kThreads) mean_gradients(const __grid_constant__ AttentionBackward call) {
  const AttentionShape& shape = call.shape;
  const int item = block_x() * (kThreads / kLanesPerMean) + thread_index() / kLanesPerMean;
  const int channel = thread_index() % kLanesPerMean * kHeadSizeStep;
  const bool present = item < call.log_sums.count && channel < shape.head_size;
  float total = 0.0F;
  if (present) {
    const int at = shape.y_offset(item / shape.tokens) + item % shape.tokens * shape.channels() + channel;
    const Floats<kHeadSizeStep> y = load<kHeadSizeStep>(call.y.as<T>() + at);
    const Floats<kHeadSizeStep> dy = load<kHeadSizeStep>(call.dy.as<T>() + at);
#pragma unroll
    for (int i = 0; i < kHeadSizeStep; ++i) total += y[i] * dy[i];
  }
  total = warp_sum(total, 1, kLanesPerMean);
  if (present && channel == 0) call.workspace.as()[item] = total;
}

INFOFLOW_DEVICE void multiply_elements(Scores& product, const Scores& factor) {
#pragma unroll
  for (int index = 0; index < kStreamedRows / 2; ++index) held_element(product, index) *= held_element(factor, index);
}

// Two pairs of streamed tiles in fp32 would not fit the 64 KB of an sm_75.
template <class T>
constexpr int kPairs = std::is_same_v<T, bf16> ? 2 : 1;

// With kOwnsKeys, the scores are transposed: their rows are keys and their columns are queries.
template <class T, bool kOwnsKeys>
__global__ void __launch_bounds__(kAttentionThreads, 2)
    attention_backward(const __grid_constant__ AttentionBackward call) {
  const AttentionShape& shape = call.shape;
  const OwnRows own(shape);
  const QkvMatrices<const T> qkv(call.qkv.as<T>(), shape, own.sequence);
  const HeadMatrix<const T> dy{call.dy.as<T>() + shape.y_offset(own.sequence), shape.channels()};
  // Queries and keys are the factors of the scores; dy and the values are those of the weights' gradients.
  T* own_for_scores = shared_memory<T>();
  T* own_for_gradients = own_for_scores + kOwnTile<T>;
  fetch_tile<kOwnRows>(own_for_scores, kOwnsKeys ? qkv.keys : qkv.queries, own.first, shape);
  fetch_tile<kOwnRows>(own_for_gradients, kOwnsKeys ? qkv.values : dy, own.first, shape);

  const float* log_sums = call.log_sums.as() + own.sequence * shape.tokens;
  const float* means = call.workspace.as() + own.sequence * shape.tokens;
  const float scale = shape.scale();
  const float exponent_scale = shape.exponent_scale();
  const int last = shape.tokens - 1;
  HeadRows through_scores;  // the queries' or the keys' gradient
  HeadRows dvalues;
  const auto add_tile = [&](int first, const T* for_scores, const T* for_gradients) {
    const auto query = [&](int half, int column) {
      return std::min(kOwnsKeys ? first + column : own.token(half), last);
    };
    Scores weights = row_products(own_for_scores, for_scores);
    for_each_held(weights, [&](int half, int column, float& score) {
      score = first + column <= last ? exp2f(score * exponent_scale - log_sums[query(half, column)]) : 0.0F;
    });
    if constexpr (kOwnsKeys) add_weighted_rows(dvalues, weights, for_gradients);
    Scores dscores = row_products(own_for_gradients, for_gradients);
    for_each_held(dscores, [&](int half, int column, float& dweight) {
      dweight = (dweight - means[query(half, column)]) * scale;
    });
    multiply_elements(dscores, weights);
    add_weighted_rows(through_scores, dscores, for_scores);
  };
  stream_tiles<kPairs<T>>(own_for_gradients + kOwnTile<T>, kOwnsKeys ? qkv.queries : qkv.keys,
                          kOwnsKeys ? dy : qkv.values, shape, own, add_tile);

  const QkvMatrices<T> dqkv(call.dqkv.as<T>(), shape, own.sequence);
  store_rows(through_scores, kOwnsKeys ? dqkv.keys : dqkv.queries, call.dqkv.accumulate, shape, own);
  if constexpr (kOwnsKeys) store_rows(dvalues, dqkv.values, call.dqkv.accumulate, shape, own);
}

}  // namespace

template <>
std::int64_t workspace_floats(const AttentionBackward& call) {
  return call.log_sums.count;
}

template <>
void run(const AttentionBackward& call) {
  with_float_type(call.qkv.dtype, [&]<class T>() {
    constexpr int kSharedBytes = sizeof(T) * (2 * kOwnTile<T> + 2 * kPairs<T> * kStreamedTile<T>);
    launch(mean_gradients<T>, ceil_div(call.log_sums.count, kThreads / kLanesPerMean), kThreads, 0, call);
    launch(attention_backward<T, false>, OwnRows::blocks(call.shape), kAttentionThreads, kSharedBytes, call);
    launch(attention_backward<T, true>, OwnRows::blocks(call.shape), kAttentionThreads, kSharedBytes, call);
  });
}

}  // namespace infoflow::kernels::cuda

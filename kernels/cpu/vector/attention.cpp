// A thread takes whole sequences. It packs a sequence's keys and values once, and then takes a few queries at a time,
// whose scores never leave its caches.
#include "kernels/attention.h"

#include <limits>

#include "kernels/cpu/vector/functions.h"
#include "kernels/cpu/vector/panels.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

// The backward pass takes more queries at a time, since they are the depth of two of its products.
constexpr int kBackwardRows = round_up(64, kBlockRows);

template <class T>
Matrix<T> rows_of(const Matrix<T>& matrix, int first, int count) {
  return {matrix.data + first * matrix.stride, std::min(count, matrix.rows - first), matrix.columns, matrix.stride};
}

// `part` is 0 for the queries, 1 for the keys and 2 for the values.
template <class T>
Matrix<T> qkv_matrix(const AttentionShape& shape, const In& qkv, int sequence, int part) {
  return {.data = qkv.as<T>() + shape.qkv_offset(sequence) + part * shape.channels(),
          .rows = shape.tokens,
          .columns = shape.head_size,
          .stride = shape.qkv_stride()};
}

// Copies the rows next to each other, with zeros up to a whole number of blocks.
template <class T>
INFOFLOW_INLINE void gather(const Matrix<T>& matrix, T* to) {
  for (int row = 0; row < round_up(matrix.rows, kBlockRows); ++row, to += matrix.columns) {
    for (int at = 0; at < matrix.columns; at += kLanes * kPerWord<T>) {
      const int count = matrix.columns - at;
      store_lanes(to + at,
                  row < matrix.rows ? load_lanes<Words>(matrix.data + row * matrix.stride + at, count) : Words{},
                  count);
    }
  }
}

template <class T>
struct ForwardBuffers {
  int stride;  // of the scores and the weights
  Word *keys, *values;
  T* queries;
  float* scores;
  T* weights;

  ForwardBuffers(Carver& carver, const AttentionShape& shape)
      : stride(round_up(shape.tokens, kPanel)),
        keys(carver.take<Word>(panel_words<T>(shape.head_size, shape.tokens))),
        values(carver.take<Word>(panel_words<T>(shape.tokens, shape.head_size))),
        queries(carver.take<T>(round_up(shape.tokens, kBlockRows) * shape.head_size)),
        scores(carver.take<float>(kBlockRows * stride)),
        weights(carver.take<T>(kBlockRows * stride)) {}
};

struct Softmax {
  float highest_exponent, total;
};

// The weights are not yet divided by their total. Those past the last token are zero.
template <class T>
INFOFLOW_INLINE Softmax exponentiate(const float* scores, int tokens, float scale, T* weights) {
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  Vec highest = splat(kLowest);
  for_each_vector(tokens, [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
    highest = larger(highest, first_lanes(load(scores + at), lanes, kLowest));
  });
  const float shift = largest_of(highest) * scale;
  Vec total{};
  for_each_vector(tokens, [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
    const Vec weight = first_lanes(power_of_two<T>(load(scores + at) * scale - shift), lanes);
    total += weight;
    store(weights + at, weight);
  });
  return {.highest_exponent = shift, .total = total_of(total)};
}

template <class T>
void attend(const AttentionForward& call, int sequence, const ForwardBuffers<T> buffers) {
  const AttentionShape shape = call.shape;
  const int stride = buffers.stride;
  gather(qkv_matrix<T>(shape, call.qkv, sequence, 0), buffers.queries);
  pack_columns(qkv_matrix<T>(shape, call.qkv, sequence, 1), buffers.keys);
  pack_rows(qkv_matrix<T>(shape, call.qkv, sequence, 2), buffers.values);
  for (int first = 0; first < shape.tokens; first += kBlockRows) {
    const int rows = std::min(kBlockRows, shape.tokens - first);
    multiply(buffers.queries + first * shape.head_size, shape.head_size, kBlockRows, buffers.keys,
             words_for<T>(shape.head_size), shape.tokens, [&](int row, int column, Vec sums) INFOFLOW_INLINE_LAMBDA {
               store(buffers.scores + row * stride + column, sums);
             });
    std::array<Softmax, kBlockRows> softmaxes;
    for (int row = 0; row < kBlockRows; ++row) {
      softmaxes[row] = exponentiate(buffers.scores + row * stride, shape.tokens, shape.exponent_scale(),
                                    buffers.weights + row * stride);
    }
    T* y = call.y.as<T>() + shape.y_offset(sequence) + first * shape.channels();
    multiply(buffers.weights, stride, kBlockRows, buffers.values, words_for<T>(shape.tokens), shape.head_size,
             [&](int row, int column, Vec sums) INFOFLOW_INLINE_LAMBDA {
               if (row >= rows || column >= shape.head_size) return;
               store(y + row * shape.channels() + column, sums * (1.0F / softmaxes[row].total),
                     shape.head_size - column);
             });
    for (int row = 0; row < rows; ++row) {
      call.log_sums.as()[sequence * shape.tokens + first + row] =
          softmaxes[row].highest_exponent + log2f(softmaxes[row].total);
    }
  }
}

template <class T>
struct BackwardBuffers {
  int stride;      // of the weights and their gradients
  int sum_stride;  // of the keys' and the values' gradients
  Word *key_columns, *key_rows, *value_columns, *scratch;
  T *queries, *dy;
  float *exact_weights, *dkeys, *dvalues;
  T *weights, *dscores;

  BackwardBuffers(Carver& carver, const AttentionShape& shape)
      : stride(round_up(shape.tokens, kPanel)),
        sum_stride(round_up(shape.head_size, kPanel)),
        key_columns(carver.take<Word>(panel_words<T>(shape.head_size, shape.tokens))),
        key_rows(carver.take<Word>(panel_words<T>(shape.tokens, shape.head_size))),
        value_columns(carver.take<Word>(panel_words<T>(shape.head_size, shape.tokens))),
        scratch(carver.take<Word>(panel_words<T>(kBackwardRows, stride + sum_stride))),
        queries(carver.take<T>(kBackwardRows * shape.head_size)),
        dy(carver.take<T>(kBackwardRows * shape.head_size)),
        exact_weights(carver.take<float>(kBackwardRows * stride)),
        dkeys(carver.take<float>(stride * sum_stride)),
        dvalues(carver.take<float>(stride * sum_stride)),
        weights(carver.take<T>(kBackwardRows * stride)),
        dscores(carver.take<T>(kBackwardRows * stride)) {}
};

template <class T>
INFOFLOW_INLINE float dot(const T* a, const T* b, int count) {
  Vec total{};
  for (int at = 0; at < count; at += kLanes) total += load(a + at, count - at) * load(b + at, count - at);
  return total_of(total);
}

// Fills `weights` and `dscores` for the `rows` queries from `first` on, which are gathered with their dy.
template <class T>
void score_gradients(const AttentionBackward& call, int sequence, int first, int rows,
                     const BackwardBuffers<T> buffers) {
  const AttentionShape shape = call.shape;
  // A softmax's gradient is relative to the weighted mean of its weights' gradients, which equals y . dy.
  std::array<float, kBackwardRows> log_sums{};
  std::array<float, kBackwardRows> means{};
  for (int row = 0; row < rows; ++row) {
    const int at = shape.y_offset(sequence) + (first + row) * shape.channels();
    log_sums[row] = call.log_sums.as()[sequence * shape.tokens + first + row];
    means[row] = dot(call.y.as<T>() + at, call.dy.as<T>() + at, shape.head_size);
  }
  const int depth = words_for<T>(shape.head_size);
  const float scale = shape.scale();
  const float exponent_scale = shape.exponent_scale();
  multiply(buffers.queries, shape.head_size, rows, buffers.key_columns, depth, shape.tokens,
           [&](int row, int column, Vec scores) INFOFLOW_INLINE_LAMBDA {
             const Vec weights =
                 first_lanes(power_of_two<T>(scores * exponent_scale - log_sums[row]), shape.tokens - column);
             store(buffers.exact_weights + row * buffers.stride + column, weights);
             store(buffers.weights + row * buffers.stride + column, weights);
           });
  multiply(buffers.dy, shape.head_size, rows, buffers.value_columns, depth, shape.tokens,
           [&](int row, int column, Vec dweights) INFOFLOW_INLINE_LAMBDA {
             const int at = row * buffers.stride + column;
             store(buffers.dscores + at, load(buffers.exact_weights + at) * (dweights - means[row]) * scale);
           });
}

template <class T>
void attend_backward(const AttentionBackward& call, int sequence, const BackwardBuffers<T> buffers) {
  const AttentionShape shape = call.shape;
  const Matrix<T> keys = qkv_matrix<T>(shape, call.qkv, sequence, 1);
  const Matrix<T> all_dy{call.dy.as<T>() + shape.y_offset(sequence), shape.tokens, shape.head_size, shape.channels()};
  pack_columns(keys, buffers.key_columns);
  pack_rows(keys, buffers.key_rows);
  pack_columns(qkv_matrix<T>(shape, call.qkv, sequence, 2), buffers.value_columns);
  T* dqkv = call.dqkv.as<T>() + shape.qkv_offset(sequence);
  const bool accumulate = call.dqkv.accumulate;
  for (int first = 0; first < shape.tokens; first += kBackwardRows) {
    const Matrix<T> queries = rows_of(qkv_matrix<T>(shape, call.qkv, sequence, 0), first, kBackwardRows);
    const Matrix<T> dy = rows_of(all_dy, first, kBackwardRows);
    const int rows = queries.rows;
    gather(queries, buffers.queries);
    gather(dy, buffers.dy);
    score_gradients(call, sequence, first, rows, buffers);
    multiply(buffers.dscores, buffers.stride, rows, buffers.key_rows, words_for<T>(shape.tokens), shape.head_size,
             [&](int row, int column, Vec sums) INFOFLOW_INLINE_LAMBDA {
               if (row >= rows || column >= shape.head_size) return;
               put(dqkv + (first + row) * shape.qkv_stride() + column, sums, shape.head_size - column, accumulate);
             });
    add_outer_products(Matrix<T>{buffers.dscores, rows, shape.tokens, buffers.stride}, queries, buffers.dkeys,
                       first > 0, buffers.scratch);
    add_outer_products(Matrix<T>{buffers.weights, rows, shape.tokens, buffers.stride}, dy, buffers.dvalues, first > 0,
                       buffers.scratch);
  }
  for (int token = 0; token < shape.tokens; ++token) {
    T* dkey = dqkv + token * shape.qkv_stride() + shape.channels();
    copy_row(dkey, buffers.dkeys + token * buffers.sum_stride, shape.head_size, accumulate);
    copy_row(dkey + shape.channels(), buffers.dvalues + token * buffers.sum_stride, shape.head_size, accumulate);
  }
}

template <template <class> class Buffers, class Call>
std::int64_t floats_of_all_threads(const Call& call) {
  return count_parts(call.shape.sequences()) * (call.qkv.dtype == DType::bf16 ? floats_for<Buffers<bf16>>(call.shape)
                                                                              : floats_for<Buffers<float>>(call.shape));
}

template <class Call, class Buffers>
void for_each_sequence(const Call& call, void (*compute)(const Call&, int, Buffers)) {
  const int sequences = call.shape.sequences();
  for_each_part(sequences, count_parts(sequences), [&](int part, int begin, int end) {
    const auto buffers = carve<Buffers>(call.workspace.as(), part, call.shape);
    for (int sequence = begin; sequence < end; ++sequence) compute(call, sequence, buffers);
  });
}

}  // namespace

template <>
std::int64_t workspace_floats(const AttentionForward& call) {
  return floats_of_all_threads<ForwardBuffers>(call);
}

template <>
void run(const AttentionForward& call) {
  with_float_type(call.qkv.dtype, [&]<class T>() { for_each_sequence(call, attend<T>); });
}

template <>
std::int64_t workspace_floats(const AttentionBackward& call) {
  return floats_of_all_threads<BackwardBuffers>(call);
}

template <>
void run(const AttentionBackward& call) {
  with_float_type(call.qkv.dtype, [&]<class T>() { for_each_sequence(call, attend_backward<T>); });
}

template <>
void run(const FirstTokenAttention& call) {
  run_each_item(call, kElementsPerThread / call.shape.channels());
}

template <>
void run(const RankMask& call) {
  run_each_item(call, kElementsPerThread / call.columns);
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA

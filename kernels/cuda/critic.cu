// The fused critic's packing, and its passes over the tiles of critic_tile.cuh.
#include <limits>

#include "kernels/cuda/critic_tile.cuh"
#include "kernels/untried.h"

namespace infoflow::kernels::cuda {
namespace {

template <class T>
__global__ void __launch_bounds__(kThreads)
    critic_pack(const __grid_constant__ CriticPack call, const __grid_constant__ CriticLayout layout) {
  const int fragment = global_index();
  if (fragment >= call.packed.count / kChunkWords<T>) return;
  int index = 0;
  while (index + 1 < call.shape.layers && fragment >= layout.layers[index + 1].forward_at) ++index;
  const CriticLayout::Layer& layer = layout.layers[index];
  if (fragment >= layer.bias_at) {
    for (int i = 0; i < kChunkWords<T>; ++i) {
      const int output = (fragment - layer.bias_at) * kChunkWords<T> + i;
      call.packed.as()[kChunkWords<T> * fragment + i] =
          output < call.shape.widths[index] ? call.biases[index].as()[output] : 0.0F;
    }
    return;
  }
  const bool backward = fragment >= layer.backward_at;
  const int place = fragment - (backward ? layer.backward_at : layer.forward_at);
  const int steps = (backward ? layer.outputs : layer.inputs) / kDepth;
  Floats<kChunk> values;
#pragma unroll
  for (int i = 0; i < kChunk; ++i) {
    const int column = place / kWarp / steps * 16 + place % kWarp / 4 + i / 4 * 8;
    const int depth = place / kWarp % steps * kDepth + place % 4 * 2 + i / 2 % 2 * 8 + i % 2;
    const int weight = layout.weight_offset(call.shape, index, backward ? depth : column, backward ? column : depth);
    values[i] = weight >= 0 ? call.weights[index].as()[weight] : 0.0F;
  }
  store(call.packed.as<T>() + fragment * kChunk, values);
}

template <class T, int kBlockThreads>
__global__ void __launch_bounds__(kBlockThreads, kResidentThreads<T> / kBlockThreads)
    critic_forward(const __grid_constant__ CriticForward call, const __grid_constant__ CriticLayout layout) {
  score_tile<T, kBlockThreads>(call, layout);
}

// Writes the sum of each kCopies neighbouring rows of a tile as a row of a feature's gradient.
template <int kBlockThreads, int kCopies, class T>
INFOFLOW_DEVICE void write_gradient(T* tile, int rows, int channels, const Sink& out) {
  if (!out) return;
  for_each_chunk<kBlockThreads>(channels, [&](int row, int column) {
    if (row % kCopies != 0 || row >= rows) return;
    const auto* own = reinterpret_cast<const T*>(&chunk_at(tile, row, column));
    Floats<kChunk> values = load<kChunk>(own);
    const Floats<kChunk> twin = kCopies == 2 ? load<kChunk>(own + kChunk) : Floats<kChunk>{};
#pragma unroll
    for (int i = 0; i < kChunk; ++i) values[i] += twin[i];
    T* to = out.as<T>() + (block_x() * kTileRows + row) / kCopies * channels + column;
    if (channels % kChunk == 0) return store(to, values, out.accumulate);
#pragma unroll
    for (int i = 0; i < kChunk; ++i) {
      if (column + i < channels) store(to + i, Floats<1>{values[i]}, out.accumulate);
    }
  });
}

// The first word of a chunk that has this value, and then zeros.
template <class T>
INFOFLOW_DEVICE std::uint32_t leading_word(float value) {
  return std::is_same_v<T, bf16> ? pack_bf16(value, 0.0F) : same_bits<std::uint32_t>(value);
}

template <class T, int kBlockThreads>
__global__ void __launch_bounds__(kBlockThreads, kResidentThreads<T> / kBlockThreads)
    critic_backward(const __grid_constant__ CriticBackward call, const __grid_constant__ CriticLayout layout) {
  const CriticShape& shape = call.shape;
  const int first = block_x() * kTileRows;
  const int rows = std::min(int{kTileRows}, shape.rows() - first);
  const T* saved = call.activations.as<T>() + block_x() * layout.tile_activations;
  T* deltas = call.deltas.as<T>() + block_x() * layout.tile_deltas;
  for_each_chunk<kBlockThreads>(kWidthUnit, [&](int row, int column) {
    const ChunkOf<T> chunk{{column == 0 && row < rows ? leading_word<T>(call.dscores.as()[first + row]) : 0}};
    chunk_at(layout.buffer<T>(shape.layers), row, column) =
        chunk_at(deltas + layout.layers[shape.layers - 1].deltas_at, row, column) = chunk;
  });
  __syncthreads();

  for (int index = shape.layers - 1; index > 0; --index) {
    const CriticLayout::Layer& layer = layout.layers[index];
    for (int column = warp_index() * 16; column < layer.inputs; column += kBlockThreads / 2) {
      const std::uint32_t gates =
          reinterpret_cast<const std::uint32_t*>(saved + layer.gates_at)[2 * column + lane_index()];
      const Strip products = multiply(layout.buffer<T>(index + 1), layer.outputs,
                                      call.packed.as<ChunkOf<T>>() + layer.backward_at, column);
      store_strip<true>(products, column, layout.buffer<T>(index), deltas + layout.layers[index - 1].deltas_at,
                        [&](int pair, Floats<2> values) {
#pragma unroll
                          for (int i = 0; i < 2; ++i) {
                            values[i] = (gates & 1U << (2 * pair + i)) != 0 ? values[i] : values[i] * shape.slope;
                          }
                          return values;
                        });
    }
    __syncthreads();
  }
  const CriticLayout::Layer& layer = layout.layers[0];
  for (int column = warp_index() * 16; column < layout.z_column + shape.z_channels; column += kBlockThreads / 2) {
    const Strip products =
        multiply(layout.buffer<T>(1), layer.outputs, call.packed.as<ChunkOf<T>>() + layer.backward_at, column);
    store_strip<false, T>(products, column, layout.buffer<T>(0), nullptr,
                          [](int /*pair*/, Floats<2> values) { return values; });
  }
  __syncthreads();
  write_gradient<kBlockThreads, 2>(layout.buffer<T>(0), rows, shape.x_channels, call.dx);
  write_gradient<kBlockThreads, 1>(layout.buffer<T>(0) + layout.z_column * kTileRows, rows, shape.z_channels, call.dz);
}

int chunk_words(const CriticShape& shape) { return kChunk * size_of(shape.dtype) / 4; }

}  // namespace

template <>
std::int64_t workspace_floats(const CriticPacked& shape) {
  const CriticLayout layout(shape);
  const auto saved = std::int64_t{layout.tiles} * std::max(layout.tile_activations, layout.tile_deltas);
  const bool fits = layout.shared_bytes(shape.dtype) <= gpu().shared_bytes && saved < std::numeric_limits<int>::max();
  const bool is_on = shape.dtype == DType::bf16 || (gpu().has_bf16() && uses_untried_kernels());
  return is_on && fits ? chunk_words(shape) * (layout.chunks + kAhead * kWarp) : 0;
}

template <>
std::int64_t workspace_floats(const CriticActivations& shape) {
  const CriticLayout layout(shape);
  return layout.tiles * layout.tile_activations / kChunk * chunk_words(shape);
}

template <>
std::int64_t workspace_floats(const CriticDeltas& shape) {
  const CriticLayout layout(shape);
  return layout.tiles * layout.tile_deltas / kChunk * chunk_words(shape);
}

template <>
void run(const CriticPack& call) {
  const CriticLayout layout(call.shape);
  launch(call.shape.dtype == DType::bf16 ? critic_pack<bf16> : critic_pack<float>,
         ceil_div(call.packed.count / chunk_words(call.shape), kThreads), kThreads, 0, call, layout);
}

template <>
std::int64_t workspace_floats(const CriticForward& /*call*/) {
  return 0;
}

template <>
void run(const CriticForward& call) {
  with_float_type(call.shape.dtype, [&]<class T>() {
    launch_tiles(critic_forward<T, kThreads>, critic_forward<T, 2 * kThreads>, call.shape, call);
  });
}

template <>
std::int64_t workspace_floats(const CriticBackward& /*call*/) {
  return 0;
}

template <>
void run(const CriticBackward& call) {
  with_float_type(call.shape.dtype, [&]<class T>() {
    launch_tiles(critic_backward<T, kThreads>, critic_backward<T, 2 * kThreads>, call.shape, call);
  });
}

}  // namespace infoflow::kernels::cuda

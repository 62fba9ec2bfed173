// A block takes 64 pairs through all layers, with their activations in shared memory. A warp takes 16 columns of a
// layer for all 64 rows, so each weight is used once in a block, and goes straight from L2 to registers.
#include <limits>

#include "kernels/cuda/critic_layout.cuh"
#include "kernels/elementwise.h"

namespace infoflow::kernels::cuda {
namespace {

constexpr int kRows = CriticLayout::kRows;
constexpr int kRowTiles = kRows / 16;
constexpr int kBatch = 4;  // weight fragments that load together, while the batch before them multiplies

using Layer = CriticLayout::Layer;
using Weights = Pack<std::uint32_t, 4>;
using Strip = std::array<Tile16, kRowTiles>;

INFOFLOW_DEVICE int block_warps() { return static_cast<int>(blockDim.x) / kWarp; }

__global__ void __launch_bounds__(kThreads) critic_pack(const __grid_constant__ CriticPack call, const __grid_constant__ CriticLayout layout) {
  await_inputs();
  const int fragment = global_index();
  if (fragment >= layout.fragments) return;
  int index = 0;
  while (index + 1 < call.shape.layers && fragment >= layout.layers[index + 1].forward_at) ++index;
  const Layer& layer = layout.layers[index];
  if (fragment >= layer.bias_at) {
    for (int i = 0; i < 4; ++i) {
      const int output = (fragment - layer.bias_at) * 4 + i;
      call.packed.as()[4 * fragment + i] = output < call.shape.widths[index] ? call.biases[index].as()[output] : 0.0F;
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
  store(call.packed.as<bf16>() + fragment * kChunk, values);
}

INFOFLOW_DEVICE std::array<Weights, kBatch> load_batch(const Weights* weights, int first, int steps) {
  std::array<Weights, kBatch> batch{};
#pragma unroll
  for (int i = 0; i < kBatch; ++i) {
    if (first + i < steps) batch[i] = weights[(first + i) * kWarp];
  }
  return batch;
}

// tile[kRows, depth] times the 16 columns of packed weights that start at `column`.
INFOFLOW_DEVICE Strip multiply(const bf16* tile, int depth, const Weights* weights, int column) {
  const int stride = padded_stride(depth);
  const int steps = depth / kDepth;
  tile += rows_first(stride);
  weights += column / 16 * steps * kWarp + lane_index();
  Strip strip{};
  std::array<Weights, kBatch> next = load_batch(weights, 0, steps);
  for (int first = 0; first < steps; first += kBatch) {
    const std::array<Weights, kBatch> batch = next;
    next = load_batch(weights, first + kBatch, steps);
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (first + i >= steps) break;
      std::array<Fragment, kRowTiles> rows;
#pragma unroll
      for (int part = 0; part < kRowTiles; ++part) rows[part] = load_matrices(tile + part * 16 * stride + (first + i) * kDepth);
#pragma unroll
      for (int part = 0; part < kRowTiles; ++part) strip[part].add_product(rows[part], batch[i].values);
    }
  }
  return strip;
}

template <class Visit>
INFOFLOW_DEVICE void for_each_pair(const Strip& strip, int first_column, Visit&& visit) {
#pragma unroll
  for (int part = 0; part < kRowTiles; ++part) {
    strip[part].for_each_pair([&](int row, int column, Floats<2> values) { visit(part * 16 + row, first_column + column, values); });
  }
}

// Calls visit(row, column) for each chunk of a tile, with eight neighbouring threads along a row.
template <class Visit>
INFOFLOW_DEVICE void for_each_chunk(int rows, int columns, Visit&& visit) {
  for (int row = thread_index() / 8; row < rows; row += block_warps() * 4) {
    for (int column = thread_index() % 8 * kChunk; column < columns; column += 8 * kChunk) visit(row, column);
  }
}

INFOFLOW_DEVICE void save_tile(const bf16* tile, int rows, int columns, bf16* matrix) {
  for_each_chunk(rows, columns, [&](int row, int column) {
    *reinterpret_cast<Weights*>(matrix + (block_x() * kRows + row) * columns + column) =
        *reinterpret_cast<const Weights*>(tile + row * padded_stride(columns) + column);
  });
}

__global__ void __launch_bounds__(2 * kThreads) critic_forward(const __grid_constant__ CriticForward call, const __grid_constant__ CriticLayout layout) {
  await_inputs();
  const CriticShape& shape = call.shape;
  const int first = block_x() * kRows;
  const int rows = std::min(int{kRows}, shape.rows() - first);
  for_each_chunk(kRows, layout.layers[0].inputs, [&](int row, int column) {
    bf16* to = layout.buffer(0) + row * padded_stride(layout.layers[0].inputs) + column;
    if (column < layout.z_column) {
      stage_chunk(to, call.x.as<bf16>(), shape.samples, shape.x_channels, (first + row) / 2, column);
    } else {
      stage_chunk(to, call.z.as<bf16>(), shape.rows(), shape.z_channels, first + row, column - layout.z_column);
    }
  });
  commit_copies();
  wait_for_copies();
  __syncthreads();

  for (int index = 0; index < shape.layers; ++index) {
    const Layer& layer = layout.layers[index];
    const bool last = index + 1 == shape.layers;
    const float* bias = call.packed.as() + 4 * layer.bias_at;
    bf16* out = layout.buffer(index + 1);
    for (int strip = warp_index() * 16; strip < layer.outputs; strip += block_warps() * 16) {
      const int own_column = strip + lane_index() % 4 * 2;
      const std::array biases{load<2>(bias + own_column), load<2>(bias + own_column + 8)};
      const Strip products = multiply(layout.buffer(index), layer.inputs, call.packed.as<Weights>() + layer.forward_at, strip);
      for_each_pair(products, strip, [&](int row, int column, Floats<2> values) {
        const Floats<2> shift = column == own_column ? biases[0] : biases[1];
        if (!last) {
          store(out + row * padded_stride(layer.outputs) + column,
                Floats<2>{leaky_relu(values[0] + shift[0], shape.slope), leaky_relu(values[1] + shift[1], shape.slope)});
        } else if (column == 0 && row < rows) {
          call.scores.as()[first + row] = values[0] + shift[0];
        }
      });
    }
    if (last) return;
    __syncthreads();
    save_tile(out, rows, layer.outputs, call.activations.as<bf16>() + layer.saved_at);
  }
}

// Stores columns of the sum of `copies` neighbouring rows of the tile as rows of a feature's gradient.
INFOFLOW_DEVICE void write_gradient(const bf16* tile, int stride, int rows, int copies, int channels, const Sink& out) {
  if (!out) return;
  for_each_chunk(rows / copies, channels, [&](int row, int column) {
    Floats<kChunk> values = load<kChunk>(tile + row * copies * stride + column);
    const Floats<kChunk> twin = copies == 2 ? load<kChunk>(tile + (2 * row + 1) * stride + column) : Floats<kChunk>{};
    const int offset = (block_x() * kRows / copies + row) * channels + column;
#pragma unroll
    for (int i = 0; i < kChunk; ++i) {
      values[i] += twin[i];
      if (channels % kChunk != 0 && column + i < channels) out.put(offset + i, values[i]);
    }
    if (channels % kChunk == 0) store(out.as<bf16>() + offset, values, out.accumulate);
  });
}

__global__ void __launch_bounds__(2 * kThreads) critic_backward(const __grid_constant__ CriticBackward call, const __grid_constant__ CriticLayout layout) {
  await_inputs();
  const CriticShape& shape = call.shape;
  const int first = block_x() * kRows;
  const int rows = std::min(int{kRows}, shape.rows() - first);
  for_each_chunk(kRows, kDepth, [&](int row, int column) {
    const Floats<kChunk> values{column == 0 && row < rows ? call.dscores.as()[first + row] : 0.0F};
    store(layout.buffer(shape.layers) + row * padded_stride(kDepth) + column, values);
  });

  for (int index = shape.layers - 1; index >= 0; --index) {
    const Layer& layer = layout.layers[index];
    const bf16* deltas = layout.buffer(index + 1);
    __syncthreads();
    save_tile(deltas, rows, layer.outputs, call.deltas.as<bf16>() + layer.saved_at);
    if (index == 0 && !call.dx && !call.dz) return;
    for (int strip = warp_index() * 16; strip < layer.inputs; strip += block_warps() * 16) {
      // The activations whose signs gate the gradient are asked for early, to hide their latency.
      std::array<std::uint32_t, 4 * kRowTiles> gates{};
      int slot = 0;
      for_each_pair(Strip{}, strip, [&](int row, int column, Floats<2> /*values*/) {
        gates[slot++] = index == 0 || row >= rows
                            ? pack_bf16(1.0F, 1.0F)
                            : call.activations.as<std::uint32_t>()[(layout.layers[index - 1].saved_at + (first + row) * layer.inputs + column) / 2];
      });
      slot = 0;
      const Strip products = multiply(deltas, layer.outputs, call.packed.as<Weights>() + layer.backward_at, strip);
      for_each_pair(products, strip, [&](int row, int column, Floats<2> values) {
        const std::uint32_t gate = gates[slot++];
        store(layout.buffer(index) + row * padded_stride(layer.inputs) + column,
              Floats<2>{leaky_relu_gradient(values[0], low_half(gate), shape.slope), leaky_relu_gradient(values[1], high_half(gate), shape.slope)});
      });
    }
  }
  __syncthreads();
  const int stride = padded_stride(layout.layers[0].inputs);
  write_gradient(layout.buffer(0), stride, rows, 2, shape.x_channels, call.dx);
  write_gradient(layout.buffer(0) + layout.z_column, stride, rows, 1, shape.z_channels, call.dz);
}

// With few tiles, latency rules and a block gets twice the warps. With many, two smaller blocks overlap better.
template <class Call>
void launch_tiles(void (*kernel)(Call, CriticLayout), const Call& call) {
  const CriticLayout layout(call.shape);
  const int tiles = ceil_div(call.shape.rows(), kRows);
  launch(kernel, tiles, tiles <= gpu().multiprocessors ? 2 * kThreads : kThreads, layout.shared_bytes(), call, layout);
}

}  // namespace

template <>
int workspace_floats(const CriticPacked& shape) {
  const CriticLayout layout(shape);
  const bool fits = layout.shared_bytes() <= gpu().shared_bytes && layout.saved_elements < std::numeric_limits<int>::max();
  return shape.dtype == DType::bf16 && fits ? 4 * layout.fragments : 0;
}

template <>
int workspace_floats(const CriticActivations& shape) {
  return CriticLayout(shape).layers[shape.layers - 1].saved_at / 2;
}

template <>
int workspace_floats(const CriticDeltas& shape) {
  return static_cast<int>(CriticLayout(shape).saved_elements / 2);
}

template <>
void run(const CriticPack& call) {
  const CriticLayout layout(call.shape);
  launch(critic_pack, ceil_div(layout.fragments, kThreads), kThreads, 0, call, layout);
}

template <>
int workspace_floats(const CriticForward& /*call*/) {
  return 0;
}

template <>
void run(const CriticForward& call) {
  launch_tiles(critic_forward, call);
}

template <>
int workspace_floats(const CriticBackward& /*call*/) {
  return 0;
}

template <>
void run(const CriticBackward& call) {
  launch_tiles(critic_backward, call);
}

}  // namespace infoflow::kernels::cuda

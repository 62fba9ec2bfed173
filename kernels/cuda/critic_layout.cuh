// Where the fused critic keeps things. Widths are padded with zeros to multiples of 32, and rows to whole tiles.
//
// A tile of 64 rows is stored chunk by chunk, as [column / 8][row][8], in shared and in global memory alike. Then each
// 8x8 matrix is contiguous, tiles move as plain runs, and no address depends on a layer's width.
#pragma once

#include "kernels/critic.h"
#include "kernels/cuda/tiles.cuh"

namespace infoflow::kernels::cuda {

inline constexpr int kTileRows = 64;
inline constexpr int kChunkStride = kTileRows * kChunk;
inline constexpr int kWidthUnit = 32;

// Eight elements of either type.
template <class T>
inline constexpr int kChunkWords = kChunk * sizeof(T) / 4;
template <class T>
using ChunkOf = Pack<std::uint32_t, kChunkWords<T>>;

// It counts in elements and chunks, and so is the same in bf16 and fp32.
struct CriticLayout {
  struct Layer {
    int inputs, outputs;
    // In `packed`, in chunks: the weights as each lane feeds them to the tensor cores, the same for their transpose,
    // and the fp32 bias.
    int forward_at, backward_at, bias_at;
    // In a tile's activations, its inputs and, a bit for each, whether they are positive. In its deltas, the
    // gradient of its outputs. All in elements.
    int inputs_at, gates_at, deltas_at;
  };

  PerLayer<Layer> layers{};
  int z_column;  // in the first layer's input; x starts at 0
  int tiles, chunks = 0, tile_activations = 0, tile_deltas = 0;
  std::array<int, 2> buffer_elements{};  // a tile's layers alternate between two shared buffers

  explicit CriticLayout(const CriticShape& shape)
      : z_column(round_up(shape.x_channels, kChunk)), tiles(ceil_div(shape.rows(), kTileRows)) {
    int inputs = round_up(z_column + shape.z_channels, kWidthUnit);
    buffer_elements[0] = kTileRows * inputs;
    for (int index = 0; index < shape.layers; ++index) {
      const int outputs = round_up(shape.widths[index], kWidthUnit);
      const int weights = inputs * outputs / kChunk;
      layers[index] = {inputs,
                       outputs,
                       chunks,
                       chunks + weights,
                       chunks + 2 * weights,
                       tile_activations,
                       tile_activations + kTileRows * inputs,
                       tile_deltas};
      chunks += 2 * weights + outputs / 4;
      tile_activations += kTileRows * inputs + (index > 0 ? kTileRows * inputs / 16 : 0);
      tile_deltas += kTileRows * outputs;
      int& buffer = buffer_elements[(index + 1) % 2];
      buffer = std::max(buffer, kTileRows * outputs);
      inputs = outputs;
    }
  }
  int shared_bytes(DType dtype) const { return size_of(dtype) * (buffer_elements[0] + buffer_elements[1]); }
  // A weight's offset in its tensor, from its padded coordinates; negative for padding.
  INFOFLOW_DEVICE int weight_offset(const CriticShape& shape, int index, int output, int input) const {
    if (index == 0 && input >= shape.x_channels) {
      if (input < z_column) return -1;
      input += shape.x_channels - z_column;
    }
    return output < shape.widths[index] && input < shape.inputs(index) ? output * shape.inputs(index) + input : -1;
  }
  // The buffer that holds the input of layer `index`, or its gradient.
  template <class T>
  INFOFLOW_DEVICE T* buffer(int index) const {
    return shared_memory<T>() + (index % 2 == 0 ? 0 : buffer_elements[0]);
  }
};

}  // namespace infoflow::kernels::cuda

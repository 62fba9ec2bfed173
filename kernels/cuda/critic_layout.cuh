// Where the fused critic keeps things. Every width is padded with zeros to a multiple of 16.
#pragma once

#include "kernels/critic.h"
#include "kernels/cuda/tiles.cuh"

namespace infoflow::kernels::cuda {

struct CriticLayout {
  static constexpr int kRows = 64;  // of a block's tile

  struct Layer {
    int inputs, outputs;
    // In `packed`, in fragments of 16 bytes: the weights as each lane feeds them to the tensor cores, the same for
    // their transpose, and the fp32 bias.
    int forward_at, backward_at, bias_at;
    int saved_at;  // in `activations` and in `deltas`: this layer's bf16 [rows, outputs]
  };

  PerLayer<Layer> layers{};
  int z_column;  // in the first layer's input; x starts at 0
  int fragments = 0;
  std::int64_t saved_elements = 0;
  std::array<int, 2> buffer_elements{};  // a tile's layers alternate between two shared buffers

  explicit CriticLayout(const CriticShape& shape) : z_column(round_up(shape.x_channels, kChunk)) {
    int inputs = round_up(z_column + shape.z_channels, kDepth);
    buffer_elements[0] = kRows * padded_stride(inputs);
    for (int index = 0; index < shape.layers; ++index) {
      const int outputs = round_up(shape.widths[index], kDepth);
      const int weights = inputs * outputs / kChunk;
      layers[index] = {inputs, outputs, fragments, fragments + weights, fragments + 2 * weights, static_cast<int>(saved_elements)};
      fragments += 2 * weights + outputs / 4;
      saved_elements += std::int64_t{shape.rows()} * outputs;
      int& buffer = buffer_elements[(index + 1) % 2];
      buffer = std::max(buffer, kRows * padded_stride(outputs));
      inputs = outputs;
    }
  }
  int shared_bytes() const { return 2 * (buffer_elements[0] + buffer_elements[1]); }
  // A weight's offset in its tensor, from its padded coordinates; negative for padding.
  INFOFLOW_DEVICE int weight_offset(const CriticShape& shape, int index, int output, int input) const {
    if (index == 0 && input >= shape.x_channels) {
      if (input < z_column) return -1;
      input += shape.x_channels - z_column;
    }
    return output < shape.widths[index] && input < shape.inputs(index) ? output * shape.inputs(index) + input : -1;
  }
  // The buffer that holds the input of layer `index`, or its gradient.
  INFOFLOW_DEVICE bf16* buffer(int index) const { return shared_memory<bf16>() + (index % 2 == 0 ? 0 : buffer_elements[0]); }
};

}  // namespace infoflow::kernels::cuda

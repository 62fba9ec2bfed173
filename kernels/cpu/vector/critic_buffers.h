// Where the fused critic keeps things. Widths are padded with zeros to whole panels, and rows to whole tiles.
//
// The first layer is two products, W[x; z] = Wx x + Wz z, so that a sample's two pairs share Wx x.
// The last layer has one output, and is a dot product.
#pragma once

#include "kernels/cpu/vector/panels.h"
#include "kernels/critic.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA::critic {

inline constexpr int kTileSamples = round_up(64, kBlockRows);
inline constexpr int kTileRows = 2 * kTileSamples;

// Product 0 is Wx, product 1 is Wz, and product p after them is layer p - 1. So product `layers - 1` is the last
// hidden layer's.
struct Product {
  int layer, first_input, inputs, outputs;

  Product(const CriticShape& shape, int index)
      : layer(std::max(0, index - 1)),
        first_input(index == 1 ? shape.x_channels : 0),
        inputs(index == 0   ? shape.x_channels
               : index == 1 ? shape.z_channels
                            : shape.inputs(layer)),
        outputs(shape.widths[layer]) {}
};

INFOFLOW_INLINE int padded(int width) { return round_up(width, kPanel); }
INFOFLOW_INLINE int count_tiles(const CriticShape& shape) { return ceil_div(shape.samples, kTileSamples); }
INFOFLOW_INLINE int parts_for(const CriticShape& shape) { return count_parts(count_tiles(shape)); }

INFOFLOW_INLINE int widest(const CriticShape& shape) {
  return padded(
      std::max({shape.x_channels, shape.z_channels, *std::max_element(shape.widths.begin(), shape.widths.end())}));
}

template <class T>
struct Packed {
  PerLayer<Word*> forward{}, backward{};  // of each product
  PerLayer<T*> rounded{};                 // its weights in T, on their way to the panels
  PerLayer<float*> biases{};              // of each layer
  float* last_weights;

  Packed(Carver& carver, const CriticShape& shape)
      : last_weights(carver.take<float>(padded(shape.inputs(shape.layers - 1)))) {
    for (int index = 0; index < shape.layers; ++index) {
      const Product product(shape, index);
      forward[index] = carver.take<Word>(panel_words<T>(product.inputs, product.outputs));
      backward[index] = carver.take<Word>(panel_words<T>(product.outputs, product.inputs));
      rounded[index] = carver.take<T>(product.inputs * product.outputs);
      biases[index] = carver.take<float>(padded(shape.widths[index]));
    }
  }
};

// One tile's hidden layers.
template <class T>
struct Activations {
  PerLayer<T*> layers{};

  Activations(Carver& carver, const CriticShape& shape) {
    for (int layer = 0; layer + 1 < shape.layers; ++layer) {
      layers[layer] = carver.take<T>(kTileRows * padded(shape.widths[layer]));
    }
  }
};

// One part's sums of the weights' gradients. They are what `deltas` holds on a CPU.
struct Gradients {
  PerLayer<float*> products{}, biases{};
  float* last_weights;

  Gradients(Carver& carver, const CriticShape& shape)
      : last_weights(carver.take<float>(padded(shape.inputs(shape.layers - 1)))) {
    for (int index = 0; index < shape.layers; ++index) {
      const Product product(shape, index);
      products[index] = carver.take<float>(padded(product.outputs) * padded(product.inputs));
      biases[index] = carver.take<float>(padded(shape.widths[index]));
    }
  }
};

template <class T>
struct Scratch {
  std::array<T*, 2> tiles;
  float* shared_term;
  Word* panels;

  Scratch(Carver& carver, const CriticShape& shape)
      : tiles{carver.take<T>(kTileRows * widest(shape)), carver.take<T>(kTileRows * widest(shape))},
        shared_term(carver.take<float>(kTileSamples * kPanel)),
        panels(carver.take<Word>(2 * panel_words<T>(kTileRows, widest(shape)))) {}
};

template <template <class> class Buffers>
std::int64_t floats_for_type(const CriticShape& shape) {
  return shape.dtype == DType::bf16 ? floats_for<Buffers<bf16>>(shape) : floats_for<Buffers<float>>(shape);
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA::critic

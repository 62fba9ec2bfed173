// A tile of pairs goes through all layers while it is in cache.
#include <limits>

#include "kernels/cpu/vector/critic_buffers.h"
#include "kernels/elementwise.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace critic {
namespace {

// Fills to[rows, padded(columns)], with zeros around the matrix.
template <class To, class From>
void pad_into(To* to, int rows, const Matrix<From>& matrix) {
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < padded(matrix.columns); column += kLanes, to += kLanes) {
      const bool inside = row < matrix.rows && column < matrix.columns;
      store(to, inside ? load(matrix.data + row * matrix.stride + column, matrix.columns - column) : Vec{});
    }
  }
}

template <class T>
void pack(const CriticPack& call) {
  const CriticShape& shape = call.shape;
  const auto packed = carve<Packed<T>>(call.packed.as(), 0, shape);
  parallel_for(shape.layers, 1, [&](int index) {
    const Product product(shape, index);
    for (int output = 0; output < product.outputs; ++output) {
      copy_row(packed.rounded[index] + output * product.inputs,
               call.weights[product.layer].as() + output * shape.inputs(product.layer) + product.first_input,
               product.inputs);
    }
    const Matrix<T> weights{packed.rounded[index], product.outputs, product.inputs, product.inputs};
    pack_columns(weights, packed.forward[index]);
    pack_rows(weights, packed.backward[index]);
    pad_into(packed.biases[index], 1, Matrix<float>{call.biases[index].as(), 1, shape.widths[index], 0});
  });
  pad_into(packed.last_weights, 1,
           Matrix<float>{call.weights[shape.layers - 1].as(), 1, shape.inputs(shape.layers - 1), 0});
}

// What both passes know of one tile.
template <class T>
struct Tile {
  const CriticShape& shape;
  Packed<T> packed;
  Activations<T> saved;
  Scratch<T> scratch;
  int first, samples;   // of x
  int blocked_samples;  // rounded up to whole blocks
  Matrix<T> x, z;

  template <class Call>
  Tile(const Call& call, int part, int index)
      : shape(call.shape),
        packed(carve<Packed<T>>(static_cast<float*>(call.packed.data), 0, shape)),
        saved(carve<Activations<T>>(static_cast<float*>(call.activations.data), index, shape)),
        scratch(carve<Scratch<T>>(call.workspace.as(), part, shape)),
        first(index * kTileSamples),
        samples(std::min(kTileSamples, shape.samples - first)),
        blocked_samples(round_up(samples, kBlockRows)),
        x{call.x.template as<T>() + first * shape.x_channels, samples, shape.x_channels, shape.x_channels},
        z{call.z.template as<T>() + 2 * first * shape.z_channels, 2 * samples, shape.z_channels, shape.z_channels} {}

  int width(int layer) const { return padded(shape.widths[layer]); }
  Matrix<T> matrix(const T* data, int layer) const { return {data, 2 * samples, shape.widths[layer], width(layer)}; }
};

template <class T>
void first_layer(const Tile<T>& tile) {
  const int x_depth = words_for<T>(tile.x.columns);
  const int z_depth = words_for<T>(tile.z.columns);
  const int width = tile.width(0);
  const float slope = tile.shape.slope;
  float* shared = tile.scratch.shared_term;
  pad_into(tile.scratch.tiles[0], tile.blocked_samples, tile.x);
  pad_into(tile.scratch.tiles[1], 2 * tile.blocked_samples, tile.z);
  for (int first = 0; first < width; first += kPanel) {
    const float* bias = tile.packed.biases[0] + first;
    T* out = tile.saved.layers[0] + first;
    multiply(tile.scratch.tiles[0], padded(tile.x.columns), tile.blocked_samples,
             tile.packed.forward[0] + first * x_depth, x_depth, kPanel,
             [=](int row, int column, Vec sums)
                 INFOFLOW_INLINE_LAMBDA { store(shared + row * kPanel + column, sums + load(bias + column)); });
    multiply(tile.scratch.tiles[1], padded(tile.z.columns), 2 * tile.blocked_samples,
             tile.packed.forward[1] + first * z_depth, z_depth, kPanel,
             [=](int row, int column, Vec sums) INFOFLOW_INLINE_LAMBDA {
               store(out + row * width + column, leaky_relu(sums + load(shared + (row >> 1) * kPanel + column), slope));
             });
  }
}

template <class T>
void forward(const Tile<T>& tile, float* scores) {
  const CriticShape& shape = tile.shape;
  const int last = shape.layers - 1;
  first_layer(tile);
  for (int layer = 1; layer < last; ++layer) {
    multiply(tile.saved.layers[layer - 1], tile.width(layer - 1), 2 * tile.blocked_samples,
             tile.packed.forward[layer + 1], words_for<T>(shape.inputs(layer)), tile.width(layer),
             [out = tile.saved.layers[layer], bias = tile.packed.biases[layer], width = tile.width(layer),
              slope = shape.slope](int row, int column, Vec sums) INFOFLOW_INLINE_LAMBDA {
               store(out + row * width + column, leaky_relu(sums + load(bias + column), slope));
             });
  }
  for (int row = 0; row < 2 * tile.samples; ++row) {
    Vec sums{};
    for (int column = 0; column < tile.width(last - 1); column += kLanes) {
      sums += load(tile.saved.layers[last - 1] + row * tile.width(last - 1) + column) *
              load(tile.packed.last_weights + column);
    }
    scores[2 * tile.first + row] = sum_lanes(sums) + tile.packed.biases[last][0];
  }
}

template <class T>
void last_layer_backward(const Tile<T>& tile, const float* dscores, T* deltas, const Gradients& sums, bool accumulate) {
  const int last = tile.shape.layers - 1;
  const int width = tile.width(last - 1);
  const float slope = tile.shape.slope;
  const T* inputs = tile.saved.layers[last - 1];
  for (int column = 0; column < width; column += kLanes) {
    const Vec weight = load(tile.packed.last_weights + column);
    Vec dweight{};
    float dbias = 0.0F;
    for (int row = 0; row < 2 * tile.blocked_samples; ++row) {
      const float dscore = row < 2 * tile.samples ? dscores[row] : 0.0F;
      const Vec input = load(inputs + row * width + column);
      store(deltas + row * width + column, leaky_relu_gradient(weight * dscore, input, slope));
      dweight += input * dscore;
      dbias += dscore;
    }
    put(sums.last_weights + column, dweight, kLanes, accumulate);
    if (column == 0) put(sums.biases[last], splat(dbias), kLanes, accumulate);
  }
}

template <class T>
void add_rows(const Matrix<T>& matrix, float* sums, bool accumulate) {
  for (int column = 0; column < matrix.stride; column += kPanel) {
    std::array<Vec, 2> totals{};
    for (int row = 0; row < matrix.rows; ++row) {
      for (int half = 0; half < 2; ++half) {
        totals[half] += load(matrix.data + row * matrix.stride + column + half * kLanes);
      }
    }
    for (int half = 0; half < 2; ++half) put(sums + column + half * kLanes, totals[half], kLanes, accumulate);
  }
}

// The gradients of Wx and x, or of Wz and z.
template <class T>
void feature_backward(const Tile<T>& tile, int product, const Matrix<T>& deltas, const Sink& result,
                      const Gradients& sums, bool accumulate) {
  const Matrix<T>& features = product == 0 ? tile.x : tile.z;
  add_outer_products(deltas, features, sums.products[product], accumulate, tile.scratch.panels);
  if (!result) return;
  T* out = result.as<T>() + (product + 1) * tile.first * features.columns;
  multiply(deltas.data, deltas.stride, deltas.rows, tile.packed.backward[product], words_for<T>(deltas.columns),
           features.columns,
           [out, rows = features.rows, channels = features.columns, add = result.accumulate](
               int row, int column, Vec values) INFOFLOW_INLINE_LAMBDA {
             if (row < rows && column < channels) put(out + row * channels + column, values, channels - column, add);
           });
}

template <class T>
void backward(const Tile<T>& tile, const CriticBackward& call, const Gradients& sums, bool accumulate) {
  const CriticShape& shape = tile.shape;
  T* deltas = tile.scratch.tiles[0];
  T* next = tile.scratch.tiles[1];
  last_layer_backward(tile, call.dscores.as() + 2 * tile.first, deltas, sums, accumulate);
  for (int layer = shape.layers - 2; layer > 0; --layer) {
    const T* inputs = tile.saved.layers[layer - 1];
    add_rows(tile.matrix(deltas, layer), sums.biases[layer], accumulate);
    add_outer_products(tile.matrix(deltas, layer), tile.matrix(inputs, layer - 1), sums.products[layer + 1], accumulate,
                       tile.scratch.panels);
    multiply(deltas, tile.width(layer), 2 * tile.blocked_samples, tile.packed.backward[layer + 1],
             words_for<T>(shape.widths[layer]), tile.width(layer - 1),
             [next, inputs, width = tile.width(layer - 1), slope = shape.slope](int row, int column, Vec values)
                 INFOFLOW_INLINE_LAMBDA {
                   store(next + row * width + column,
                         leaky_relu_gradient(values, load(inputs + row * width + column), slope));
                 });
    std::swap(deltas, next);
  }
  const int width = tile.width(0);
  for (int sample = 0; sample < tile.blocked_samples; ++sample) {
    const T* pair = deltas + 2 * sample * width;
    for (int column = 0; column < width; column += kLanes) {
      store(next + sample * width + column, load(pair + column) + load(pair + width + column));
    }
  }
  const Matrix<T> sample_deltas{next, tile.samples, shape.widths[0], width};
  add_rows(sample_deltas, sums.biases[0], accumulate);
  feature_backward(tile, 0, sample_deltas, call.dx, sums, accumulate);
  feature_backward(tile, 1, tile.matrix(deltas, 0), call.dz, sums, accumulate);
}

// Calls visit(tile, part, is_first_of_part).
template <class Call, class Visit>
void for_each_tile(const Call& call, const Visit& visit) {
  with_float_type(call.shape.dtype, [&]<class T>() {
    for_each_part(count_tiles(call.shape), parts_for(call.shape), [&](int part, int begin, int end) {
      for (int index = begin; index < end; ++index) visit(Tile<T>(call, part, index), part, index == begin);
    });
  });
}

}  // namespace
}  // namespace critic

template <>
std::int64_t workspace_floats(const CriticPacked& shape) {
  const auto saved_floats =
      std::int64_t{critic::count_tiles(shape)} * critic::floats_for_type<critic::Activations>(shape);
  return saved_floats < std::numeric_limits<int>::max() ? critic::floats_for_type<critic::Packed>(shape) : 0;
}

template <>
std::int64_t workspace_floats(const CriticActivations& shape) {
  return critic::count_tiles(shape) * critic::floats_for_type<critic::Activations>(shape);
}

template <>
std::int64_t workspace_floats(const CriticDeltas& shape) {
  return critic::parts_for(shape) * floats_for<critic::Gradients>(shape);
}

template <>
void run(const CriticPack& call) {
  with_float_type(call.shape.dtype, [&]<class T>() { critic::pack<T>(call); });
}

template <>
std::int64_t workspace_floats(const CriticForward& call) {
  return critic::parts_for(call.shape) * critic::floats_for_type<critic::Scratch>(call.shape);
}

template <>
void run(const CriticForward& call) {
  critic::for_each_tile(
      call, [&](const auto& tile, int /*part*/, bool /*is_first*/) { critic::forward(tile, call.scores.as()); });
}

template <>
std::int64_t workspace_floats(const CriticBackward& call) {
  return workspace_floats(CriticForward{.shape = call.shape});
}

template <>
void run(const CriticBackward& call) {
  critic::for_each_tile(call, [&](const auto& tile, int part, bool is_first) {
    critic::backward(tile, call, carve<critic::Gradients>(call.deltas.as(), part, call.shape), !is_first);
  });
}

template <>
std::int64_t workspace_floats(const CriticBackwardWeights& /*call*/) {
  return 0;
}

template <>
void run(const CriticBackwardWeights& call) {
  const CriticShape& shape = call.shape;
  const int last = shape.layers - 1;
  const auto sums = carve<critic::Gradients>(static_cast<float*>(call.deltas.data), 0, shape);
  const int parts = critic::parts_for(shape);
  const std::int64_t part_floats = floats_for<critic::Gradients>(shape);
  const auto add_parts = [&](const Sink& to, int offset, const float* from, int count) {
    for (int part = 0; part < parts; ++part) {
      copy_row(to.as() + offset, from + part * part_floats, count, part > 0 || to.accumulate);
    }
  };
  for (int index = 0; index < shape.layers; ++index) {
    const critic::Product product(shape, index);
    parallel_for(product.outputs, kElementsPerThread / (parts * product.inputs), [&](int output) {
      add_parts(call.dweights[product.layer], output * shape.inputs(product.layer) + product.first_input,
                sums.products[index] + output * critic::padded(product.inputs), product.inputs);
    });
    add_parts(call.dbiases[index], 0, sums.biases[index], shape.widths[index]);
  }
  add_parts(call.dweights[last], 0, sums.last_weights, shape.inputs(last));
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA

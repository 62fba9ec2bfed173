// The data gradient is the forward pass with flipped taps and transposed weights.
#include "kernels/cpu/vector/own_convolutions.h"
#include "kernels/cpu/vector/winograd_transforms.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA::winograd {
namespace {

constexpr int kTilesPerPass = 32;

template <class T>
struct PassBuffers : Spread<T> {
  PassBuffers(Carver& carver, const MapShape& in) : Spread<T>(carver, kTilesPerPass, in.channels) {}
};

template <class T>
struct Convolution {
  MapShape in, out;
  bool backward;

  Convolution(const ConvShape& shape, bool is_backward)
      : in(is_backward ? shape.out() : shape.in), out(is_backward ? shape.in : shape.out()), backward(is_backward) {}

  int depth() const { return words_for<T>(in.channels); }
  int point_words() const { return depth() * kPanel; }
  int filter_words() const { return round_up(kPoints * panel_words<T>(in.channels, out.channels), 16); }
  int parts() const { return count_parts(Tile::count(in), kBlockRows); }
  std::int64_t workspace_floats() const { return filter_words() + parts() * floats_for<PassBuffers<T>>(in); }

  // Leaves panel[point][depth][kPanel] for the outputs from `first`. The nine taps are packed there first.
  void spread_filters(const T* weight, int first, Word* panel) const {
    const int outputs = std::min(kPanel, out.channels - first);
    const int words = point_words();
    for (int tap = 0; tap < 9; ++tap) {
      if (backward) {
        pack_rows<T>({weight + (8 - tap) * out.channels + first, in.channels, outputs, 9 * out.channels},
                     panel + tap * words);
      } else {
        pack_columns<T>({weight + (first * 9 + tap) * in.channels, outputs, in.channels, 9 * in.channels},
                        panel + tap * words);
      }
    }
    for (Word* at = panel; at < panel + words; at += kLanes) {
      const auto tap = [&](int index) INFOFLOW_INLINE_LAMBDA { return load_lanes<Words>(at + index * words, kLanes); };
      if constexpr (kPerWord<T> == 1) {
        transform<3, 4, spread_filter>([&](int index) { return reinterpret_cast<Vec>(tap(index)); },
                                       [&](int point, Vec value) { store_lanes(at + point * words, value, kLanes); });
      } else {
        std::array<Halves, kPoints> lows;
        transform<3, 4, spread_filter>([&](int index) { return low_halves(tap(index)); },
                                       [&](int point, Vec value) { lows[point] = to_bf16(value); });
        transform<3, 4, spread_filter>([&](int index) { return high_halves(tap(index)); },
                                       [&](int point, Vec value) {
                                         store_lanes(at + point * words, pair_up(lows[point], to_bf16(value)), kLanes);
                                       });
      }
    }
  }

  // One block of tiles by one panel of outputs: all 16 products, then the outputs, while the products are in L1.
  void finish_block(const T* inputs, const Spread<T>& spread, const Word* panel, int column, Tile& tile, int tiles,
                    const Sink& result) const {
    std::array<Block, kPoints> products;
    for (int point = 0; point < kPoints; ++point) {
      Block block{};
      multiply_block(block, inputs + point * spread.pitch, spread.stride, kPerWord<T>, panel + point * point_words(),
                     depth());
      for_each_in_block([&](int row, int half)
                            INFOFLOW_INLINE_LAMBDA { products[point][row][half] = block[row][half]; });
    }
    const MapShape shape = out;
    const bool accumulate = result.accumulate;
    for (int row = 0; row < tiles; ++row, tile.advance(shape)) {
      T* corner = result.as<T>() + shape.offset(tile.image, tile.y, tile.x) + column;
      const std::array inside{true, tile.x + 1 < shape.width, tile.y + 1 < shape.height,
                              shape.contains(tile.y + 1, tile.x + 1)};
      for_each_vector(std::min(kPanel, shape.channels - column), [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
        transform<4, 2, gather_output>(
            [&](int point) INFOFLOW_INLINE_LAMBDA { return products[point][row][at / kLanes]; },
            [&](int pixel, Vec value) INFOFLOW_INLINE_LAMBDA {
              prefetch(corner, shape.offset(0, 2 + pixel / 2, pixel % 2) + at);
              if (inside[pixel]) put(corner + shape.offset(0, pixel / 2, pixel % 2) + at, value, lanes, accumulate);
            });
      });
    }
  }

  void run(const In& input, const In& weight, const Sink& result, const Out& workspace,
           bool filters_are_spread = false) const {
    const auto panel_at = [&](int column) { return workspace.as<Word>() + column * kPoints * depth(); };
    parallel_for(filters_are_spread ? 0 : ceil_div(out.channels, kPanel), 1,
                 [&](int panel) { spread_filters(weight.as<T>(), panel * kPanel, panel_at(panel * kPanel)); });
    for_each_part(Tile::count(in), parts(), [&](int part, int begin, int end) {
      const auto spread = carve<PassBuffers<T>>(workspace.as() + filter_words(), part, in);
      for (int first = begin; first < end; first += kTilesPerPass) {
        const int tiles = std::min(kTilesPerPass, end - first);
        spread.template fill<4, spread_input>(in, input.as<T>(), first, tiles);
        for (int column = 0; column < out.channels; column += kPanel) {
          Tile tile = Tile::at(out, first);
          for (int done = 0; done < tiles; done += kBlockRows) {
            finish_block(spread.data + done * spread.stride, spread, panel_at(column), column, tile,
                         std::min(kBlockRows, tiles - done), result);
          }
        }
      }
    });
  }
};

int sums_per_point(const ConvShape& shape) {
  return round_up(shape.filters, kPanel) * round_up(shape.in.channels, kPanel) + 16;
}
// Narrow layers keep a pass in cache. Wide ones cannot, and go through their large sums less often.
int tiles_per_gradient_pass(const ConvShape& shape) { return shape.filters * shape.in.channels > 256 * 256 ? 256 : 64; }
int gradient_parts(const ConvShape& shape) {
  return count_parts(Tile::count(shape.in), tiles_per_gradient_pass(shape));
}

template <class T>
struct GradientBuffers {
  float* sums;  // [point][filter][channel]; first, so that it is found without knowing T
  Spread<T> x, dy;
  Word* scratch;

  GradientBuffers(Carver& carver, const ConvShape& shape)
      : sums(carver.take<float>(kPoints * sums_per_point(shape))),
        x(carver, tiles_per_gradient_pass(shape), shape.in.channels),
        dy(carver, tiles_per_gradient_pass(shape), shape.filters),
        scratch(carver.take<Word>(panel_words<T>(tiles_per_gradient_pass(shape), shape.filters) +
                                  panel_words<T>(tiles_per_gradient_pass(shape), shape.in.channels))) {}
};

template <class T>
void backward_weight(const ConvBackwardWeight& call) {
  const ConvShape& shape = call.shape;
  const int parts = gradient_parts(shape);
  const int point_floats = sums_per_point(shape);
  for_each_part(Tile::count(shape.in), parts, [&](int part, int begin, int end) {
    const auto buffers = carve<GradientBuffers<T>>(call.workspace.as(), part, shape);
    for (int first = begin; first < end; first += tiles_per_gradient_pass(shape)) {
      const int tiles = std::min(tiles_per_gradient_pass(shape), end - first);
      buffers.x.template fill<4, spread_input>(shape.in, call.x.as<T>(), first, tiles);
      buffers.dy.template fill<2, spread_output_gradient>(shape.out(), call.dy.as<T>(), first, tiles);
      for (int point = 0; point < kPoints; ++point) {
        add_outer_products(buffers.dy.at_point(point, tiles), buffers.x.at_point(point, tiles),
                           buffers.sums + point * point_floats, first > begin, buffers.scratch);
      }
    }
  });
  const int channels = shape.in.channels;
  const std::int64_t part_floats = floats_for<GradientBuffers<T>>(shape);
  parallel_for(shape.filters, 8, [&](int filter) {
    for_each_vector(channels, [&](int channel, int lanes) {
      const float* sums = call.workspace.as() + filter * round_up(channels, kPanel) + channel;
      const auto total = [&](int point) {
        Vec sum{};
        for (int part = 0; part < parts; ++part) sum += load(sums + part * part_floats + point * point_floats);
        return sum;
      };
      transform<4, 3, gather_filter_gradient>(total, [&](int tap, Vec value) {
        put(call.dweight.as() + (filter * 9 + tap) * channels + channel, value, lanes, call.dweight.accumulate);
      });
    });
  });
}

std::int64_t floats_to_convolve(const ConvShape& shape, DType dtype, bool backward) {
  return dtype == DType::bf16 ? Convolution<bf16>(shape, backward).workspace_floats()
                              : Convolution<float>(shape, backward).workspace_floats();
}

}  // namespace

// With more channels or fewer tiles, transforming the filters costs more than it saves.
bool handles(const ConvShape& shape) {
  const int widest = std::max(shape.in.channels, shape.filters);
  return shape.is_same_3x3() && std::min(shape.in.channels, shape.filters) > 8 && widest <= kMostChannels &&
         4 * Tile::count(shape.in) >= widest;
}

std::int64_t workspace_floats(const ConvForward& call) { return floats_to_convolve(call.shape, call.x.dtype, false); }
std::int64_t workspace_floats(const ConvBackwardData& call) {
  return floats_to_convolve(call.shape, call.dy.dtype, true);
}

std::int64_t workspace_floats(const ConvBackwardWeight& call) {
  return gradient_parts(call.shape) * (call.x.dtype == DType::bf16 ? floats_for<GradientBuffers<bf16>>(call.shape)
                                                                   : floats_for<GradientBuffers<float>>(call.shape));
}

void run(const ConvForward& call) {
  with_float_type(call.x.dtype, [&]<class T>() {
    Convolution<T>(call.shape, false)
        .run(call.x, call.weight, overwriting(call.y), call.workspace, call.weight_is_prepared());
  });
}

void run(const ConvBackwardData& call) {
  with_float_type(call.dy.dtype, [&]<class T>() {
    Convolution<T>(call.shape, true).run(call.dy, call.weight, call.dx, call.workspace);
  });
}

void run(const ConvBackwardWeight& call) {
  with_float_type(call.x.dtype, [&]<class T>() { backward_weight<T>(call); });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA::winograd

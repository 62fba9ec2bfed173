// A thread transforms a pass of tiles, and takes it through one panel of filters after another.
// The data gradient is the forward pass with flipped taps and transposed weights.
#include "kernels/cpu/vector/own_convolutions.h"
#include "kernels/cpu/vector/winograd_tiles.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA::winograd {
namespace {

constexpr int kPassBlocks = 4;
constexpr int kPassTiles = kPassBlocks * kBlockRows;
// A panel up to this size stays in L2 from one block to the next.
constexpr std::size_t kCachedPanelBytes = 256 << 10;

template <class T, int kSide>
class Convolution {
 public:
  Convolution(const ConvShape& shape, bool is_backward)
      : in_(is_backward ? shape.out() : shape.in),
        out_(is_backward ? shape.in : shape.out()),
        is_backward_(is_backward),
        depth_(words_for<T>(in_.channels)),
        pitch_(round_up(in_.channels, kLanes)),
        point_pitch_(kPassTiles * pitch_ + 64 / sizeof(T)),
        tiles_(Tile<kSide>::count(in_)),
        split_(ceil_div(tiles_, kBlockRows), ceil_div(out_.channels, kPanel), kPassBlocks) {}

  std::int64_t workspace_floats() const { return filter_words() + split_.parts() * floats_for<Buffers>(*this); }

  void spread_filters(const In& weight, const Out& workspace) const {
    parallel_for(split_.panels, 1,
                 [&](int panel) { spread_panel(weight.as<T>(), panel * kPanel, panel_at(workspace, panel)); });
  }

  void run(const In& input, const Ending& ending, const Out& workspace) const {
    split_.for_each_pass([&](const Split::Pass& pass) {
      const auto buffers = carve<Buffers>(workspace.as() + filter_words(), pass.part, *this);
      const int first = pass.blocks.begin * kBlockRows;
      const int tiles = std::min(tiles_, pass.blocks.end * kBlockRows) - first;
      spread_inputs(input.as<T>(), first, tiles, buffers.inputs);
      // With a cached panel, a block's products can stay in L1. A larger one is read once for the whole pass.
      const int group = sizeof(Word) * kCount * point_words() <= kCachedPanelBytes ? kBlockRows : kPassTiles;
      for (int panel = pass.panels.begin; panel < pass.panels.end; ++panel) {
        for (int done = 0; done < tiles; done += group) {
          const int count = std::min(group, tiles - done);
          multiply_points(buffers.inputs + done * pitch_, ceil_div(count, kBlockRows), panel_at(workspace, panel),
                          buffers.products);
          gather_outputs(buffers.products, first + done, count, panel * kPanel, ending);
        }
      }
    });
  }

 private:
  static constexpr int kCount = kPoints<kSide>;
  static constexpr std::ptrdiff_t kBlockFloats = kBlockRows * kPanel;

  struct Buffers {
    T* inputs;        // [point][tile][channel]. An extra cache line keeps the points out of one set.
    float* products;  // [block][point][tile][output]

    Buffers(Carver& carver, const Convolution& conv)
        : inputs(carver.take<T>(kCount * conv.point_pitch_)),
          products(carver.take<float>(kPassBlocks * kCount * kBlockFloats)) {}
  };

  int point_words() const { return depth_ * kPanel; }
  int filter_words() const { return round_up(split_.panels * kCount * point_words(), 16); }
  Word* panel_at(const Out& workspace, int panel) const {
    return workspace.as<Word>() + panel * kCount * point_words();
  }

  // Leaves panel[point][depth][kPanel] for the outputs from `first`. The nine taps are packed there first.
  void spread_panel(const T* weight, int first, Word* panel) const {
    const int outputs = std::min(kPanel, out_.channels - first);
    const int words = point_words();
    for (int tap = 0; tap < 9; ++tap) {
      if (is_backward_) {
        pack_rows<T>({weight + (8 - tap) * out_.channels + first, in_.channels, outputs, 9 * out_.channels},
                     panel + tap * words);
      } else {
        pack_columns<T>({weight + (first * 9 + tap) * in_.channels, outputs, in_.channels, 9 * in_.channels},
                        panel + tap * words);
      }
    }
    const auto spread = [](auto&& read, auto&& write) INFOFLOW_INLINE_LAMBDA {
      transform<3, kSide + 2, Form<kSide>::spread_filter>(read, write);
    };
    for (Word* at = panel; at < panel + words; at += kLanes) {
      const auto tap = [&](int index) INFOFLOW_INLINE_LAMBDA { return load_lanes<Words>(at + index * words, kLanes); };
      if constexpr (kPerWord<T> == 1) {
        spread([&](int index) { return reinterpret_cast<Vec>(tap(index)); },
               [&](int point, Vec value) { store_lanes(at + point * words, value, kLanes); });
      } else {
        std::array<Vec, kCount> lows;
        spread([&](int index) { return low_halves(tap(index)); }, [&](int point, Vec value) { lows[point] = value; });
        spread([&](int index) { return high_halves(tap(index)); },
               [&](int point, Vec value) { store_lanes(at + point * words, pair_up(lows[point], value), kLanes); });
      }
    }
  }

  void spread_inputs(const T* map, int first, int tiles, T* to) const {
    const MapShape shape = in_;
    const std::ptrdiff_t point_pitch = point_pitch_;
    auto tile = Tile<kSide>::at(shape, first);
    for (int index = 0; index < tiles; ++index, tile.advance(shape), to += pitch_) {
      const Patch<T, kSide, 1> patch(shape, map, tile);
      for_each_vector(shape.channels, [&](int channel, int lanes) INFOFLOW_INLINE_LAMBDA {
        patch.spread(channel, lanes, [&](int point, Vec value) INFOFLOW_INLINE_LAMBDA {
          store(to + point * point_pitch + channel, value);
        });
      });
    }
  }

  void multiply_points(const T* inputs, int blocks, const Word* filters, float* products) const {
    const int depth = depth_;
    const std::ptrdiff_t pitch = pitch_;
    Fetcher next_point(filters + point_words(), sizeof(Word) * point_words(), blocks * depth);
    for (int point = 0; point < kCount; ++point, inputs += point_pitch_, filters += depth * kPanel) {
      for (int index = 0; index < blocks; ++index) {
        Block block{};
        const T* rows = inputs + index * kBlockRows * pitch;
        if (blocks == 1) {
          multiply_block(block, rows, pitch, kPerWord<T>, filters, depth);
        } else {
          multiply_block(block, rows, pitch, kPerWord<T>, filters, depth, next_point);
        }
        float* sums = products + (index * kCount + point) * kBlockFloats;
        for_each_in_block([&](int row, int half)
                              INFOFLOW_INLINE_LAMBDA { store(sums + row * kPanel + half * kLanes, block[row][half]); });
      }
    }
  }

  void gather_outputs(const float* products, int first, int tiles, int column, const Ending& ending) const {
    const MapShape shape = out_;
    const std::ptrdiff_t right = shape.channels;
    const std::ptrdiff_t down = shape.width * right;
    const auto first_tile = Tile<kSide>::at(shape, first);
    for_each_vector(std::min(kPanel, shape.channels - column), [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
      const ChannelEnding<T> end(ending, column + at, lanes);
      auto tile = first_tile;
      for (int index = 0; index < tiles; ++index, tile.advance(shape)) {
        const float* sums = products + index / kBlockRows * kCount * kBlockFloats + index % kBlockRows * kPanel + at;
        const std::ptrdiff_t corner = shape.offset(tile.image, tile.y, tile.x);
        const int rows = shape.height - tile.y;
        const int columns = shape.width - tile.x;
        const auto offset_of = [&](int pixel) INFOFLOW_INLINE_LAMBDA {
          return corner + pixel / kSide * down + pixel % kSide * right;
        };
        Line<kSide * kSide> outputs;
        transform<kSide + 2, kSide, Form<kSide>::gather_output>(
            [&](int point) INFOFLOW_INLINE_LAMBDA { return load(sums + point * kBlockFloats); },
            [&](int pixel, Vec value) INFOFLOW_INLINE_LAMBDA { outputs[pixel] = value; });
        if (at * sizeof(T) % 64 == 0) {
          for (int pixel = 0; pixel < kSide * kSide; ++pixel) end.fetch(offset_of(pixel) + kSide * down);
        }
        end.finish(outputs, offset_of,
                   [&](int pixel) INFOFLOW_INLINE_LAMBDA { return pixel / kSide < rows && pixel % kSide < columns; });
      }
    });
  }

  MapShape in_, out_;
  bool is_backward_;
  int depth_, pitch_, point_pitch_, tiles_;
  Split split_;
};

template <class Body>
auto with_convolution(const ConvShape& shape, DType dtype, bool is_backward, Body&& body) {
  return with_form(shape, dtype, [&]<class T, int kSide>() { return body(Convolution<T, kSide>(shape, is_backward)); });
}

}  // namespace

// With more channels or fewer tiles, transforming the filters costs more than it saves.
bool handles(const ConvShape& shape, DType dtype) {
  const int widest = std::max(shape.in.channels, shape.filters);
  return shape.is_same_3x3() && std::min(shape.in.channels, shape.filters) > 8 && widest <= kMostChannels &&
         Tile<2>::count(shape.in) >= ceil_div(widest, dtype == DType::bf16 ? 12 : 32);
}

std::int64_t workspace_floats(const ConvForward& call) {
  return with_convolution(call.shape, call.x.dtype, false, [](const auto& conv) { return conv.workspace_floats(); });
}

std::int64_t workspace_floats(const ConvBackwardData& call) {
  return with_convolution(call.shape, call.dy.dtype, true, [](const auto& conv) { return conv.workspace_floats(); });
}

void run(const ConvForward& call, const Ending& ending) {
  with_convolution(call.shape, call.x.dtype, false, [&](const auto& conv) {
    if (!call.weight_is_prepared()) conv.spread_filters(call.weight, call.workspace);
    conv.run(call.x, ending, call.workspace);
  });
}

void run(const ConvBackwardData& call) {
  with_convolution(call.shape, call.dy.dtype, true, [&](const auto& conv) {
    conv.spread_filters(call.weight, call.workspace);
    conv.run(call.dy, ending_in(call.dx), call.workspace);
  });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA::winograd

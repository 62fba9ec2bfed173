// A product whose rows are pixels, read where they lie through a table of pointers for each tap.
// With a stride, each input pixel meets only some of the taps. So the data gradient is one such product for each phase
// of the stride, on that phase's pixels and taps.
#include "kernels/cpu/vector/own_convolutions.h"
#include "kernels/cpu/vector/panels.h"
#include "kernels/cpu/vector/split.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA::direct {
namespace {

constexpr int kPassBlocks = 16;

struct Sequence {
  int first = 0, step = 1;

  int operator[](int index) const { return first + index * step; }
};

// One axis of a product. For each `tap`, results[place] takes inputs[tap] + place * input_stride times weights[tap].
struct Walk {
  int places, taps, input_stride;
  Sequence results, inputs, weights;
};

Walk forward_walk(const Window& window, int taps, int outputs) {
  return {.places = outputs, .taps = taps, .input_stride = window.stride, .inputs = {.first = -window.padding}};
}

Walk backward_walk(const Window& window, int taps, int inputs, int phase) {
  const int first_tap = (phase + window.padding) % window.stride;
  return {.places = ceil_div(inputs - phase, window.stride),
          .taps = ceil_div(taps - first_tap, window.stride),
          .input_stride = 1,
          .results = {.first = phase, .step = window.stride},
          .inputs = {.first = (phase + window.padding) / window.stride, .step = -1},
          .weights = {.first = first_tap, .step = window.stride}};
}

template <class T>
class Product {
 public:
  Product(const ConvShape& shape, bool is_backward, int phase)
      : window_(shape.window),
        in_(is_backward ? shape.out() : shape.in),
        out_(is_backward ? shape.in : shape.out()),
        is_backward_(is_backward),
        down_(is_backward ? backward_walk(window_, window_.height, out_.height, phase / window_.stride)
                          : forward_walk(window_, window_.height, out_.height)),
        across_(is_backward ? backward_walk(window_, window_.width, out_.width, phase % window_.stride)
                            : forward_walk(window_, window_.width, out_.width)),
        rows_(out_.images * down_.places * across_.places),
        taps_(down_.taps * across_.taps),
        depth_(words_for<T>(in_.channels)),
        split_(std::max(1, ceil_div(rows_, kBlockRows)), ceil_div(out_.channels, kPanel), kPassBlocks),
        input_pace_(nullptr, sizeof(Word) * kBlockRows * across_.input_stride, 1) {}

  std::int64_t workspace_floats() const { return weight_words() + split_.parts() * floats_for<Buffers>(*this); }

  // Leaves [panel][tap][depth][kPanel].
  void pack_weights(const In& weight, const Out& workspace) const {
    const int channels = is_backward_ ? out_.channels : in_.channels;
    const int patch = window_.taps() * channels;
    parallel_for(split_.panels, 1, [&](int panel) {
      const int first = panel * kPanel;
      const int outputs = std::min(kPanel, out_.channels - first);
      for (int tap = 0; tap < taps_; ++tap) {
        const int place = down_.weights[tap / across_.taps] * window_.width + across_.weights[tap % across_.taps];
        const T* from = weight.as<T>() + place * channels;
        Word* to = workspace.as<Word>() + panel * panel_words() + tap * depth_ * kPanel;
        is_backward_ ? pack_rows<T>({from + first, in_.channels, outputs, patch}, to)
                     : pack_columns<T>({from + first * patch, outputs, in_.channels, patch}, to);
      }
    });
  }

  void run(const In& input, const Ending& ending, const Out& workspace) const {
    if (rows_ == 0 || (taps_ == 0 && ending.addend)) return;
    split_.for_each_pass([&](const Split::Pass& pass) {
      const Product local = *this;  // so that the compiler knows that no store changes it
      const auto buffers = carve<Buffers>(workspace.as() + weight_words(), pass.part, local);
      local.find_pixels(input.as<T>(), pass.blocks, buffers);
      for (int panel = pass.panels.begin; panel < pass.panels.end; ++panel) {
        local.multiply_panel(workspace.as<Word>(), pass, panel, buffers, ending);
      }
    });
  }

 private:
  using Rows = std::array<const T*, kBlockRows>;

  struct Buffers {
    Rows* inputs;  // [block][tap]
    int* results;  // the offset of each row
    T* zeros;

    Buffers(Carver& carver, const Product& product)
        : inputs(carver.take<Rows>(kPassBlocks * product.taps_)),
          results(carver.take<int>(kPassBlocks * kBlockRows)),
          zeros(carver.take<T>(product.in_.channels)) {}
  };

  std::ptrdiff_t panel_words() const { return std::ptrdiff_t{taps_} * depth_ * kPanel; }
  std::int64_t weight_words() const { return (split_.panels * panel_words() + 15) / 16 * 16; }

  void find_pixels(const T* map, IndexRange blocks, const Buffers& buffers) const {
    memset(static_cast<void*>(buffers.zeros), 0, in_.channels * sizeof(T));
    const MapShape grid{.images = out_.images, .height = down_.places, .width = across_.places};
    auto at = Tile<1>::at(grid, blocks.begin * kBlockRows);
    for (int row = 0; row < (blocks.end - blocks.begin) * kBlockRows; ++row, at.advance(grid)) {
      const bool exists = at.image < grid.images;
      buffers.results[row] = exists ? out_.offset(at.image, down_.results[at.y], across_.results[at.x]) : 0;
      Rows* rows = buffers.inputs + row / kBlockRows * taps_;
      for (int down = 0; down < down_.taps; ++down) {
        for (int across = 0; across < across_.taps; ++across, ++rows) {
          const int y = down_.inputs[down] + at.y * down_.input_stride;
          const int x = across_.inputs[across] + at.x * across_.input_stride;
          (*rows)[row % kBlockRows] = exists && in_.contains(y, x) ? map + in_.offset(at.image, y, x) : buffers.zeros;
        }
      }
    }
  }

  // Out of line, so that it has all of the registers.
  [[gnu::noinline]] void multiply_taps(Block& sums, const Rows* inputs, const Word* weights, Fetcher& next_panel,
                                       bool fetches_inputs) const {
    const std::size_t block_bytes = sizeof(T) * kBlockRows * across_.input_stride * in_.channels;
    Fetcher fetcher = fetches_inputs ? input_pace_ : next_panel;
    Block block{};
    for (int tap = 0; tap < taps_; ++tap, weights += depth_ * kPanel) {
      const Rows rows = inputs[tap];
      if (fetches_inputs) fetcher = fetcher.from(rows[0], block_bytes);
      multiply_rows<T>(
          block, [&](int row) INFOFLOW_INLINE_LAMBDA { return rows[row]; }, kPerWord<T>, weights, depth_, fetcher);
    }
    if (!fetches_inputs) next_panel = fetcher;
    spill(block, sums);
  }

  // The first panel of a pass fetches each block's next inputs, and the others the next panel.
  INFOFLOW_INLINE void multiply_panel(const Word* weights, const Split::Pass& pass, int panel, const Buffers& buffers,
                                      const Ending& ending) const {
    const int blocks = pass.blocks.end - pass.blocks.begin;
    const int next_panel = panel + 1 < pass.panels.end ? panel + 1 : pass.panels.begin;
    Fetcher fetcher(weights + next_panel * panel_words(), sizeof(Word) * panel_words(),
                    std::max(1, blocks * taps_ * depth_));
    const PanelEnding<T> end(ending, panel * kPanel, out_.channels - panel * kPanel);
    for (int index = 0; index < blocks; ++index) {
      const auto offset_of = [results = buffers.results + index * kBlockRows](int row) { return results[row]; };
      end.fetch(offset_of);
      Block sums;
      multiply_taps(sums, buffers.inputs + index * taps_, weights + panel * panel_words(), fetcher,
                    panel == pass.panels.begin);
      end.finish(sums, rows_ - (pass.blocks.begin + index) * kBlockRows, offset_of);
    }
  }

  Window window_;
  MapShape in_, out_;
  bool is_backward_;
  Walk down_, across_;
  int rows_, taps_, depth_;
  Split split_;
  Fetcher input_pace_;
};

template <class Visit>
void for_each_product(const ConvShape& shape, DType dtype, bool is_backward, const Visit& visit) {
  with_float_type(dtype, [&]<class T>() {
    const int phases = is_backward ? shape.window.stride * shape.window.stride : 1;
    for (int phase = 0; phase < phases; ++phase) visit(Product<T>(shape, is_backward, phase));
  });
}

std::int64_t floats_to_convolve(const ConvShape& shape, DType dtype, bool is_backward) {
  std::int64_t most = 0;
  for_each_product(shape, dtype, is_backward,
                   [&](const auto& product) { most = std::max(most, product.workspace_floats()); });
  return most;
}

}  // namespace

// A pixel must be whole words, and enough of them to pay for finding it.
bool handles(const ConvShape& shape) {
  return std::min(shape.in.channels, shape.filters) >= 16 && shape.in.channels % 2 == 0 && shape.filters % 2 == 0;
}

std::int64_t workspace_floats(const ConvForward& call) { return floats_to_convolve(call.shape, call.x.dtype, false); }
std::int64_t workspace_floats(const ConvBackwardData& call) {
  return floats_to_convolve(call.shape, call.dy.dtype, true);
}

void run(const ConvForward& call, const Ending& ending) {
  for_each_product(call.shape, call.x.dtype, false, [&](const auto& product) {
    if (!call.weight_is_prepared()) product.pack_weights(call.weight, call.workspace);
    product.run(call.x, ending, call.workspace);
  });
}

void run(const ConvBackwardData& call) {
  for_each_product(call.shape, call.dy.dtype, true, [&](const auto& product) {
    product.pack_weights(call.weight, call.workspace);
    product.run(call.dy, ending_in(call.dx), call.workspace);
  });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA::direct

// The input rows under one row of outputs are copied with their padding. A window's part of such a row is then one run
// of elements, and the products read it where it lies.
#include "kernels/cpu/vector/own_convolutions.h"
#include "kernels/cpu/vector/panels.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA::thin {
namespace {

constexpr int kMostPatch = 256;

struct Lines {
  MapShape in, out;
  Window window;
  int run, step;  // the elements in a window's row, and those from one window to the next
  int pitch;      // of a padded row, with zeros for the windows that fill the last block
  int count, per_pass, parts;

  explicit Lines(const ConvShape& shape)
      : in(shape.in),
        out(shape.out()),
        window(shape.window),
        run(window.width * in.channels),
        step(window.stride * in.channels),
        pitch(round_up((out.width + kBlockRows) * step + run, kLanes)),
        count(out.images * out.height),
        per_pass(std::max(1, 128 / out.width)),
        parts(count_parts(count, per_pass)) {}

  // The padding of `rows` must already be zero.
  template <class T>
  void copy_rows(const T* x, int line, T* rows) const {
    const int left = window.padding * in.channels;
    const std::size_t bytes = std::min(in.width * in.channels, pitch - left) * sizeof(T);
    for (int tap = 0; tap < window.height; ++tap) {
      const int y = line % out.height * window.stride - window.padding + tap;
      void* to = rows + tap * pitch + left;
      if (y >= 0 && y < in.height) {
        memcpy(to, x + in.offset(line / out.height, y, 0), bytes);
      } else {
        memset(to, 0, bytes);
      }
    }
  }
};

template <class T>
struct ForwardBuffers {
  T* rows;
  Word* weights;  // [row of the window][panel][depth][kPanel]

  ForwardBuffers(Carver& carver, const Lines& lines)
      : rows(carver.take<T>(lines.window.height * lines.pitch)),
        weights(carver.take<Word>(lines.window.height * panel_words<T>(lines.run, lines.out.channels))) {}
};

// In bf16, the last word of an odd run holds an element too many, which meets a weight of zero.
// Out of line, so that it has all of the registers.
template <class T>
[[gnu::noinline]] void multiply_windows(Block& sums, const Lines& lines, const T* rows, const Word* weights) {
  const int tap_words = panel_words<T>(lines.run, lines.out.channels);
  Block block{};
  for (int tap = 0; tap < lines.window.height; ++tap, rows += lines.pitch, weights += tap_words) {
    multiply_block(block, rows, lines.step, kPerWord<T>, weights, words_for<T>(lines.run));
  }
  spill(block, sums);
}

template <class T>
void forward_line(const Lines& lines, const ForwardBuffers<T> buffers, int line, const Ending& ending) {
  const int width = lines.out.width;
  const std::ptrdiff_t filters = lines.out.channels;
  for (int column = 0; column < filters; column += kPanel) {
    const PanelEnding<T> end(ending, column, lines.out.channels - column);
    for (int first = 0; first < width; first += kBlockRows) {
      const auto offset_of = [&](int row) { return (line * width + first + row) * filters; };
      end.fetch([&](int row) { return offset_of(row + width); });
      Block sums;
      multiply_windows(sums, lines, buffers.rows + first * lines.step,
                       buffers.weights + column * words_for<T>(lines.run));
      end.finish(sums, width - first, offset_of);
    }
  }
}

template <class T>
void forward(const ConvForward& call, const Ending& ending) {
  const Lines lines(call.shape);
  const int filters = call.shape.filters;
  for_each_part(lines.count, lines.parts, [&](int part, int begin, int end) {
    const auto buffers = carve<ForwardBuffers<T>>(call.workspace.as(), part, lines);
    memset(static_cast<void*>(buffers.rows), 0, lines.window.height * lines.pitch * sizeof(T));
    for (int tap = 0; tap < lines.window.height; ++tap) {
      pack_columns<T>({call.weight.as<T>() + tap * lines.run, filters, lines.run, call.shape.patch()},
                      buffers.weights + tap * panel_words<T>(lines.run, filters));
    }
    for (int line = begin; line < end; ++line) {
      lines.copy_rows(call.x.as<T>(), line, buffers.rows);
      forward_line(lines, buffers, line, ending);
    }
  });
}

// The depth of the weights' gradient is the pixels of a line, so in bf16 a word pairs an element with its place in the
// next window.
template <class T>
struct GradientBuffers {
  int row_words, dy_words;  // of one line
  int stride;               // of the sums
  T* rows;
  Word *paired_rows, *dy;  // of each line of a pass
  float* sums;             // [element of the patch][filter]

  GradientBuffers(Carver& carver, const Lines& lines)
      : row_words(lines.window.height * lines.pitch),
        dy_words(panel_words<T>(lines.out.width, lines.out.channels)),
        stride(round_up(lines.out.channels, kPanel)),
        rows(carver.take<T>(row_words + lines.step)),
        paired_rows(carver.take<Word>(lines.per_pass * row_words)),
        dy(carver.take<Word>(lines.per_pass * dy_words)),
        sums(carver.take<float>(round_up(lines.window.height * lines.run, kBlockRows) * stride)) {}
};

template <class T>
void add_pass(const ConvBackwardWeight& call, const Lines lines, const GradientBuffers<T> buffers, int first_line,
              int count, bool accumulate) {
  const int filters = lines.out.channels;
  const int line_elements = lines.out.width * filters;
  const T* dy = call.dy.as<T>() + first_line * line_elements;
  for (int line = 0; line < count; ++line, dy += line_elements) {
    pack_rows<T>({dy, lines.out.width, filters, filters}, buffers.dy + line * buffers.dy_words);
    lines.copy_rows(call.x.as<T>(), first_line + line, buffers.rows);
    for (int at = 0; at < buffers.row_words; at += kLanes) {
      store_lanes(buffers.paired_rows + line * buffers.row_words + at,
                  load_words(buffers.rows + at, buffers.rows + at + lines.step), kLanes);
    }
  }
  const int patch = call.shape.patch();
  const int depth = words_for<T>(lines.out.width);
  Fetcher next_dy(dy, sizeof(T) * count * line_elements,
                  ceil_div(patch, kBlockRows) * ceil_div(filters, kPanel) * count * depth);
  for (int first = 0; first < patch; first += kBlockRows) {
    std::array<const Word*, kBlockRows> starts;
    for (int row = 0; row < kBlockRows; ++row) {
      const int element = std::min(first + row, patch - 1);
      starts[row] = buffers.paired_rows + element / lines.run * lines.pitch + element % lines.run;
    }
    for (int column = 0; column < filters; column += kPanel) {
      Block block{};
      for (int line = 0; line < count; ++line) {
        multiply_rows<T>(
            block, [&](int row) INFOFLOW_INLINE_LAMBDA { return starts[row] + line * buffers.row_words; },
            kPerWord<T> * lines.step, buffers.dy + line * buffers.dy_words + column * depth, depth, next_dy);
      }
      for_each_in_block([&](int row, int half) INFOFLOW_INLINE_LAMBDA {
        put(buffers.sums + (first + row) * buffers.stride + column + half * kLanes, block[row][half], kLanes,
            accumulate);
      });
    }
  }
}

template <class T>
void backward_weight(const ConvBackwardWeight& call) {
  const Lines lines(call.shape);
  const int patch = call.shape.patch();
  const auto buffers_of = [&](int part) { return carve<GradientBuffers<T>>(call.workspace.as(), part, lines); };
  for_each_part(lines.count, lines.parts, [&](int part, int begin, int end) {
    const GradientBuffers<T> buffers = buffers_of(part);
    memset(static_cast<void*>(buffers.rows), 0, (buffers.row_words + lines.step) * sizeof(T));
    for (int line = begin; line < end; line += lines.per_pass) {
      add_pass(call, lines, buffers, line, std::min(lines.per_pass, end - line), line > begin);
    }
  });
  const GradientBuffers<T> total = buffers_of(0);
  for (int part = 1; part < lines.parts; ++part)
    copy_row(total.sums, buffers_of(part).sums, patch * total.stride, true);
  for (int filter = 0; filter < call.shape.filters; ++filter) {
    for (int element = 0; element < patch; ++element) {
      call.dweight.put(filter * patch + element, total.sums[element * total.stride + filter]);
    }
  }
}

template <template <class> class Buffers>
std::int64_t floats_of_all_threads(const ConvShape& shape, DType dtype) {
  const Lines lines(shape);
  return lines.parts * (dtype == DType::bf16 ? floats_for<Buffers<bf16>>(lines) : floats_for<Buffers<float>>(lines));
}

}  // namespace

bool handles(const ConvShape& shape) { return shape.in.channels <= 8 && shape.patch() <= kMostPatch; }

std::int64_t workspace_floats(const ConvForward& call) {
  return floats_of_all_threads<ForwardBuffers>(call.shape, call.x.dtype);
}

std::int64_t workspace_floats(const ConvBackwardWeight& call) {
  return floats_of_all_threads<GradientBuffers>(call.shape, call.x.dtype);
}

void run(const ConvForward& call, const Ending& ending) {
  with_float_type(call.x.dtype, [&]<class T>() { forward<T>(call, ending); });
}

void run(const ConvBackwardWeight& call) {
  with_float_type(call.x.dtype, [&]<class T>() { backward_weight<T>(call); });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA::thin

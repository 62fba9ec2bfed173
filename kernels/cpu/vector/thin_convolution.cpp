// Gathers the patches of one row of outputs at a time, and multiplies them as a matrix.
#include "kernels/cpu/vector/own_convolutions.h"
#include "kernels/cpu/vector/panels.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA::thin {
namespace {

bool is_thin(const ConvShape& shape) { return shape.in.channels <= 8 && shape.patch() <= 256; }
// Sums too large for the cache are gone through less often.
int lines_per_product(const ConvShape& shape) {
  return std::max(1, (shape.filters * shape.patch() > 100'000 ? 256 : 128) / shape.out().width);
}
int count_lines(const ConvShape& shape) { return shape.out().images * shape.out().height; }
int parts_for(const ConvShape& shape) { return count_parts(count_lines(shape), lines_per_product(shape)); }

template <class T>
struct Patches {
  static constexpr int kPerVector = sizeof(Halves) / sizeof(T);
  int stride, rows, line_elements;
  T* padded_lines;  // the input rows under one row of outputs
  T* data;

  Patches(Carver& carver, const ConvShape& shape)
      : stride(round_up(shape.patch() + kPerVector, kPerVector)),
        rows(round_up(lines_per_product(shape) * shape.out().width, kBlockRows)),
        line_elements((shape.in.width + 2 * shape.window.padding) * shape.in.channels + kPerVector),
        padded_lines(carver.take<T>(shape.window.height * line_elements)),
        data(carver.take<T>(rows * stride)) {}

  void clear(const ConvShape& shape) const {
    memset(static_cast<void*>(padded_lines), 0, shape.window.height * line_elements * sizeof(T));
    memset(static_cast<void*>(data), 0, rows * stride * sizeof(T));
  }

  // Whole vectors are copied. What spills over is overwritten by the next piece, or meets a weight of zero.
  Matrix<T> gather(const ConvShape& shape, const T* x, int first_line, int lines) const {
    const MapShape in = shape.in;
    const MapShape out = shape.out();
    const Window window = shape.window;
    const int piece = window.width * in.channels;
    const std::size_t row_bytes = in.width * in.channels * sizeof(T);
    for (int line = 0; line < lines; ++line) {
      for (int tap = 0; tap < window.height; ++tap) {
        const int y = (first_line + line) % out.height * window.stride - window.padding + tap;
        void* to = padded_lines + tap * line_elements + window.padding * in.channels;
        if (y >= 0 && y < in.height) {
          memcpy(to, x + in.offset((first_line + line) / out.height, y, 0), row_bytes);
        } else {
          memset(to, 0, row_bytes);
        }
      }
      for (int tap = 0; tap < window.height; ++tap) {
        for (int at = 0; at < piece; at += kPerVector) {
          const T* from = padded_lines + tap * line_elements + at;
          T* to = data + line * out.width * stride + tap * piece + at;
          for (int column = 0, pitch = stride; column < out.width;
               ++column, from += window.stride * in.channels, to += pitch) {
            memcpy(static_cast<void*>(to), from, sizeof(Halves));
          }
        }
      }
    }
    return {data, lines * out.width, shape.patch(), stride};
  }
};

template <class T>
struct ForwardBuffers : Patches<T> {
  Word* weights;

  ForwardBuffers(Carver& carver, const ConvShape& shape)
      : Patches<T>(carver, shape), weights(carver.take<Word>(panel_words<T>(shape.patch(), shape.filters))) {}
};

template <class T>
struct GradientBuffers : Patches<T> {
  Word* scratch;
  float* sums;

  GradientBuffers(Carver& carver, const ConvShape& shape)
      : Patches<T>(carver, shape),
        scratch(
            carver.take<Word>(panel_words<T>(this->rows, shape.filters) + panel_words<T>(this->rows, shape.patch()))),
        sums(carver.take<float>(round_up(shape.filters, kPanel) * round_up(shape.patch(), kPanel))) {}
};

template <class T>
void forward(const ConvForward& call) {
  const ConvShape& shape = call.shape;
  const int filters = shape.filters;
  for_each_part(count_lines(shape), parts_for(shape), [&](int part, int begin, int end) {
    const auto buffers = carve<ForwardBuffers<T>>(call.workspace.as(), part, shape);
    buffers.clear(shape);
    pack_columns<T>({call.weight.as<T>(), filters, shape.patch(), shape.patch()}, buffers.weights);
    for (int line = begin; line < end; line += lines_per_product(shape)) {
      const Matrix<T> patches =
          buffers.gather(shape, call.x.as<T>(), line, std::min(lines_per_product(shape), end - line));
      T* y = call.y.as<T>() + line * shape.out().width * filters;
      multiply(patches.data, patches.stride, patches.rows, buffers.weights, words_for<T>(shape.patch()), filters,
               [y, filters, rows = patches.rows](int row, int column, Vec sums) INFOFLOW_INLINE_LAMBDA {
                 if (row < rows && column < filters) store(y + row * filters + column, sums, filters - column);
               });
    }
  });
}

template <class T>
void backward_weight(const ConvBackwardWeight& call) {
  const ConvShape& shape = call.shape;
  const int parts = parts_for(shape);
  for_each_part(count_lines(shape), parts, [&](int part, int begin, int end) {
    const auto buffers = carve<GradientBuffers<T>>(call.workspace.as(), part, shape);
    buffers.clear(shape);
    for (int line = begin; line < end; line += lines_per_product(shape)) {
      const Matrix<T> patches =
          buffers.gather(shape, call.x.as<T>(), line, std::min(lines_per_product(shape), end - line));
      const Matrix<T> dy{call.dy.as<T>() + line * shape.out().width * shape.filters, patches.rows, shape.filters,
                         shape.filters};
      add_outer_products(dy, patches, buffers.sums, line > begin, buffers.scratch);
    }
  });
  parallel_for(shape.filters, kElementsPerThread / shape.patch(), [&](int filter) {
    for (int part = 0; part < parts; ++part) {
      const float* sums = carve<GradientBuffers<T>>(call.workspace.as(), part, shape).sums;
      copy_row(call.dweight.as() + filter * shape.patch(), sums + filter * round_up(shape.patch(), kPanel),
               shape.patch(), part > 0 || call.dweight.accumulate);
    }
  });
}

}  // namespace

bool handles(const ConvForward& call) { return is_thin(call.shape); }
bool handles(const ConvBackwardWeight& call) {
  return is_thin(call.shape) || (call.shape.window.stride > 1 && call.shape.window.taps() > 1);
}

std::int64_t workspace_floats(const ConvForward& call) {
  return parts_for(call.shape) * (call.x.dtype == DType::bf16 ? floats_for<ForwardBuffers<bf16>>(call.shape)
                                                              : floats_for<ForwardBuffers<float>>(call.shape));
}

std::int64_t workspace_floats(const ConvBackwardWeight& call) {
  return parts_for(call.shape) * (call.x.dtype == DType::bf16 ? floats_for<GradientBuffers<bf16>>(call.shape)
                                                              : floats_for<GradientBuffers<float>>(call.shape));
}

void run(const ConvForward& call) {
  with_float_type(call.x.dtype, [&]<class T>() { forward<T>(call); });
}

void run(const ConvBackwardWeight& call) {
  with_float_type(call.x.dtype, [&]<class T>() { backward_weight<T>(call); });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA::thin

// Both axes are blended in registers, so that a large map moves at the speed of a copy.
#include "kernels/upsample.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

// A result of this size would leave the caches before anything reads it.
constexpr std::size_t kStreamingBytes = 32 << 20;

struct Buffers {
  Taps* columns;
  float* line;  // of the input's gradient

  Buffers(Carver& carver, const Resize& resize)
      : columns(carver.take<Taps>(resize.out.width)), line(carver.take<float>(resize.in.width * resize.in.channels)) {}
};

int parts_for(const MapShape& shape) {
  return count_parts(shape.images * shape.height, kElementsPerThread / (shape.width * shape.channels));
}

// Calls visit(buffers, first_line, last_line) for each thread's lines of `shape`.
template <class Visit>
void for_each_band(const Resize& resize, const MapShape& shape, const Out& workspace, const Visit& visit) {
  for_each_part(shape.images * shape.height, parts_for(shape), [&](int part, int begin, int end) {
    const auto buffers = carve<Buffers>(workspace.as(), part, resize);
    for (int x = 0; x < resize.out.width; ++x) buffers.columns[x] = resize.columns.taps(x);
    visit(buffers, begin, end);
  });
}

// Writes kLines neighbouring output lines that lie between the same two input lines.
template <int kLines, bool kStream, class T>
void stretch(const T* top, const T* bottom, std::array<float, 2> shares, const Taps* columns, const MapShape out,
             T* y) {
  const std::ptrdiff_t channels = out.channels;
  for (int x = 0; x < out.width; ++x, y += channels) {
    const Taps taps = columns[x];
    for_each_vector(out.channels, [=](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
      const auto across = [&](const T* line) INFOFLOW_INLINE_LAMBDA {
        return blend(load(line + taps.low * channels + at, lanes), load(line + taps.high * channels + at, lanes),
                     taps.share);
      };
      const Vec upper = across(top);
      const Vec lower = across(bottom);
      for (int line = 0; line < kLines; ++line) {
        T* to = y + line * out.width * channels + at;
        kStream ? store_past_caches(to, blend(upper, lower, shares[line]))
                : store(to, blend(upper, lower, shares[line]), lanes);
      }
    });
  }
}

template <class T, bool kStream>
void forward(const UpsampleForward& call) {
  const MapShape in = call.resize.in;
  const MapShape out = call.resize.out;
  for_each_band(call.resize, out, call.workspace, [&](const Buffers& buffers, int begin, int end) {
    for (int line = begin; line < end;) {
      const int y = line % out.height;
      const Taps rows = call.resize.rows.taps(y);
      const Taps next = call.resize.rows.taps(y + 1);
      const bool two = line + 1 < end && y + 1 < out.height && next.low == rows.low;
      const T* image = call.x.as<T>() + in.offset(line / out.height, 0, 0);
      (two ? stretch<2, kStream, T> : stretch<1, kStream, T>)(image + in.offset(0, rows.low, 0),
                                                              image + in.offset(0, rows.high, 0),
                                                              {rows.share, next.share}, buffers.columns, out,
                                                              call.y.as<T>() + out.offset(0, line, 0));
      line += two ? 2 : 1;
    }
    if (kStream) finish_stores_past_caches();
  });
}

// Adds up to four output lines into an input line's gradient.
template <class T>
void shrink(const std::array<const T*, 4> lines, const std::array<float, 4> weights, const Taps* columns,
            const MapShape out, float* sums) {
  const std::ptrdiff_t channels = out.channels;
  for (int x = 0; x < out.width; ++x) {
    const Taps taps = columns[x];
    for_each_vector(out.channels, [=](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
      Vec gradient{};
#pragma GCC unroll 4
      for (int line = 0; line < 4; ++line) gradient += weights[line] * load(lines[line] + x * channels + at, lanes);
      // The hardware does not see that these streams go on in the next two lines.
      prefetch(lines[3], out.width * channels + 2 * (x * channels + at));
      if constexpr (2 * kLanes * sizeof(T) > 64) {
        prefetch(lines[3], out.width * channels + 2 * (x * channels + at) + kLanes);
      }
      put(sums + taps.low * channels + at, gradient * (1.0F - taps.share), lanes, true);
      put(sums + taps.high * channels + at, gradient * taps.share, lanes, true);
    });
  }
}

template <class T>
void backward(const UpsampleBackward& call) {
  const MapShape in = call.resize.in;
  const MapShape out = call.resize.out;
  const int length = in.width * in.channels;
  for_each_band(call.resize, in, call.workspace, [&](const Buffers& buffers, int begin, int end) {
    for (int line = begin; line < end; ++line) {
      const int y = line % in.height;
      const IndexRange readers = call.resize.rows.readers(y, y);
      memset(buffers.line, 0, length * sizeof(float));
      for (int first = readers.begin; first < readers.end; first += 4) {
        std::array<const T*, 4> lines{};
        std::array<float, 4> weights{};
        for (int index = 0; index < 4; ++index) {
          lines[index] = call.dy.as<T>() + out.offset(line / in.height, std::min(first + index, readers.end - 1), 0);
          if (first + index < readers.end) weights[index] = Axis::weight(call.resize.rows.source(first + index), y);
        }
        shrink(lines, weights, buffers.columns, out, buffers.line);
      }
      copy_row(call.dx.as<T>() + line * length, buffers.line, length, call.dx.accumulate);
    }
  });
}

}  // namespace

template <>
std::int64_t workspace_floats(const UpsampleForward& call) {
  return parts_for(call.resize.out) * floats_for<Buffers>(call.resize);
}

template <>
void run(const UpsampleForward& call) {
  const bool aligned =
      reinterpret_cast<std::uintptr_t>(call.y.data) % sizeof(Vec) == 0 && call.resize.out.channels % kLanes == 0;
  with_float_type(call.x.dtype, [&]<class T>() {
    aligned&& call.y.bytes() >= kStreamingBytes ? forward<T, true>(call) : forward<T, false>(call);
  });
}

template <>
std::int64_t workspace_floats(const UpsampleBackward& call) {
  return parts_for(call.resize.in) * floats_for<Buffers>(call.resize);
}

template <>
void run(const UpsampleBackward& call) {
  with_float_type(call.dy.dtype, [&]<class T>() { backward<T>(call); });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA

// Both axes are blended in registers, so that a large map moves at the speed of a copy.
#include "kernels/upsample.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

// With an upsampled map of this size, a result would leave the caches before anything reads it.
constexpr std::size_t kStreamingBytes = 32 << 20;

bool can_stream(const Out& result, const Resize& resize) {
  const bool is_aligned =
      reinterpret_cast<std::uintptr_t>(result.data) % sizeof(Vec) == 0 && resize.out.channels % kLanes == 0;
  return is_aligned && static_cast<std::size_t>(resize.out.count()) * size_of(result.dtype) >= kStreamingBytes;
}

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

// Up to four of the output lines that read one input line.
template <class T>
struct Readers {
  std::array<const T*, 4> lines;
  std::array<float, 4> weights;
};

// Walks along kVectors of the channels, with the gradients of two neighbouring inputs in registers. Calls
// finish(offset, gradient, lanes) for each input as it leaves them.
template <int kVectors, class T, class Finish>
INFOFLOW_INLINE void shrink_run(const Readers<T> readers, const Taps* columns, const Resize& resize, int first,
                                int lanes, const Finish& finish) {
  const std::ptrdiff_t channels = resize.out.channels;
  const int width = resize.out.width;
  const int inputs = resize.in.width;
  std::array<Vec, kVectors> low{};
  std::array<Vec, kVectors> high{};
  for (int input = 0, x = 0; input < inputs; ++input) {
    for (; x < width && columns[x].low == input; ++x) {
#pragma GCC unroll 4
      for (int vector = 0; vector < kVectors; ++vector) {
        const std::ptrdiff_t at = x * channels + first + vector * kLanes;
        Vec gradient{};
#pragma GCC unroll 4
        for (int line = 0; line < 4; ++line) gradient += readers.weights[line] * load(readers.lines[line] + at, lanes);
        // The hardware does not see that these streams go on in the next two lines.
        if (vector * kLanes * sizeof(T) % 64 == 0) {
          for (int line = 1; line <= 2; ++line) prefetch(readers.lines[3], line * width * channels + at);
        }
        low[vector] += gradient * (1.0F - columns[x].share);
        high[vector] += gradient * columns[x].share;
      }
    }
#pragma GCC unroll 4
    for (int vector = 0; vector < kVectors; ++vector) {
      finish(input * channels + first + vector * kLanes, low[vector], lanes);
      low[vector] = high[vector];
      high[vector] = Vec{};
    }
  }
}

template <class T, class Finish>
void shrink(const Readers<T>& readers, const Taps* columns, const Resize& resize, const Finish finish) {
  const int channels = resize.out.channels;
  int first = 0;
  for (; first + 4 * kLanes <= channels; first += 4 * kLanes)
    shrink_run<4>(readers, columns, resize, first, kLanes, finish);
  for (; first < channels; first += kLanes) shrink_run<1>(readers, columns, resize, first, channels - first, finish);
}

template <class T>
void backward(const UpsampleBackward& call) {
  const MapShape in = call.resize.in;
  const MapShape out = call.resize.out;
  const int length = in.width * in.channels;
  const bool streams = can_stream(call.dx, call.resize) && !call.dx.accumulate;
  for_each_band(call.resize, in, call.workspace, [&](const Buffers& buffers, int begin, int end) {
    for (int line = begin; line < end; ++line) {
      const int y = line % in.height;
      const IndexRange range = call.resize.rows.readers(y, y);
      const auto readers_from = [&](int first) {
        Readers<T> readers{};
        for (int index = 0; index < 4; ++index) {
          readers.lines[index] =
              call.dy.as<T>() + out.offset(line / in.height, std::min(first + index, range.end - 1), 0);
          if (first + index < range.end)
            readers.weights[index] = Axis::weight(call.resize.rows.source(first + index), y);
        }
        return readers;
      };
      T* dx = call.dx.as<T>() + line * length;
      if (streams && range.begin < range.end && range.end <= range.begin + 4) {
        shrink(readers_from(range.begin), buffers.columns, call.resize,
               [dx](std::ptrdiff_t at, Vec gradient, int /*lanes*/)
                   INFOFLOW_INLINE_LAMBDA { store_past_caches(dx + at, gradient); });
        continue;
      }
      memset(buffers.line, 0, length * sizeof(float));
      for (int first = range.begin; first < range.end; first += 4) {
        shrink(readers_from(first), buffers.columns, call.resize,
               [sums = buffers.line](std::ptrdiff_t at, Vec gradient, int lanes)
                   INFOFLOW_INLINE_LAMBDA { put(sums + at, gradient, lanes, true); });
      }
      copy_row(dx, buffers.line, length, call.dx.accumulate);
    }
    if (streams) finish_stores_past_caches();
  });
}

}  // namespace

template <>
std::int64_t workspace_floats(const UpsampleForward& call) {
  return parts_for(call.resize.out) * floats_for<Buffers>(call.resize);
}

template <>
void run(const UpsampleForward& call) {
  const bool streams = can_stream(call.y, call.resize);
  with_float_type(call.x.dtype, [&]<class T>() { streams ? forward<T, true>(call) : forward<T, false>(call); });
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

// A thread owns a pack of channels in a strip of rows, so that neighbouring rows share their loads.
#include "kernels/upsample.h"

#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {
namespace {

constexpr int kStripRows = 8;

// Splits a map into strips of kStripRows rows, one pixel wide and one pack deep.
struct Strips {
  struct Place {
    int image, y, x, channel;
  };
  Divisor packs, width, per_column;
  int pack_width, count;

  Strips(const MapShape& shape, int channels_per_pack)
      : packs(shape.channels / channels_per_pack),
        width(shape.width),
        per_column(ceil_div(shape.height, kStripRows)),
        pack_width(channels_per_pack),
        count(shape.images * per_column.value() * shape.width * packs.value()) {}

  INFOFLOW_DEVICE Place locate(int index) const {
    const auto [pixel, pack] = packs.split(index);
    const auto [line, x] = width.split(pixel);
    const auto [image, strip] = per_column.split(line);
    return {image, strip * kStripRows, x, pack * pack_width};
  }
};

template <class T, int kWidth>
__global__ void __launch_bounds__(kThreads)
    upsample_forward(const __grid_constant__ UpsampleForward call, Strips strips) {
  if (global_index() >= strips.count) return;
  const Resize& resize = call.resize;
  const Strips::Place at = strips.locate(global_index());
  const Taps columns = resize.columns.taps(at.x);
  const auto blend_row = [&](int y) {
    Floats<kWidth> left = load<kWidth>(call.x.as<T>() + resize.in.offset(at.image, y, columns.low) + at.channel);
    const Floats<kWidth> right =
        load<kWidth>(call.x.as<T>() + resize.in.offset(at.image, y, columns.high) + at.channel);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) left[i] = blend(left[i], right[i], columns.share);
    return left;
  };
  Taps held{-1, -1, 0.0F};
  Floats<kWidth> top{};
  Floats<kWidth> bottom{};
  for (int y = at.y; y < std::min(at.y + kStripRows, resize.out.height); ++y) {
    const Taps rows = resize.rows.taps(y);
    if (rows.low != held.low) {
      top = rows.low == held.high ? bottom : blend_row(rows.low);
      bottom = blend_row(rows.high);
      held = rows;
    }
    Floats<kWidth> result;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) result[i] = blend(top[i], bottom[i], rows.share);
    store(call.y.as<T>() + resize.out.offset(at.image, y, at.x) + at.channel, result);
  }
}

// A gather. A thread walks down the output rows that read its strip, and holds the sums of two input rows.
template <class T, int kWidth>
__global__ void __launch_bounds__(kThreads)
    upsample_backward(const __grid_constant__ UpsampleBackward call, Strips strips) {
  if (global_index() >= strips.count) return;
  constexpr int kInFlight = 4;
  const Resize& resize = call.resize;
  const Strips::Place at = strips.locate(global_index());
  const int end = std::min(at.y + kStripRows, resize.in.height);
  const IndexRange rows = resize.rows.readers(at.y, end - 1);
  const IndexRange columns = resize.columns.readers(at.x, at.x);
  const auto column_weight = [&](int x) {
    return x < columns.end ? Axis::weight(resize.columns.source(x), at.x) : 0.0F;
  };
  Floats<kInFlight> weights;
  std::array<const T*, kInFlight> sources;
#pragma unroll
  for (int tap = 0; tap < kInFlight; ++tap) {
    weights[tap] = column_weight(columns.begin + tap);
    sources[tap] = call.dy.as<T>() +
                   resize.out.offset(at.image, 0, std::max(0, std::min(columns.begin + tap, columns.end - 1))) +
                   at.channel;
  }
  int held = at.y - 1;
  Floats<kWidth> upper{};
  Floats<kWidth> lower{};
  const auto advance_to = [&](int y) {
    for (; held < y; ++held, upper = lower, lower = {}) {
      if (held >= at.y) {
        store(call.dx.as<T>() + resize.in.offset(at.image, held, at.x) + at.channel, upper, call.dx.accumulate);
      }
    }
  };
  for (int y = rows.begin; y < rows.end; ++y) {
    const int line_offset = resize.out.offset(0, y, 0);
    Floats<kWidth> line{};
    const auto add = [&](float weight, const T* source) {
      const Floats<kWidth> dy = load<kWidth>(source + line_offset);
#pragma unroll
      for (int i = 0; i < kWidth; ++i) line[i] += weight * dy[i];
    };
#pragma unroll
    for (int tap = 0; tap < kInFlight; ++tap) add(weights[tap], sources[tap]);
    for (int x = columns.begin + kInFlight; x < columns.end; ++x) {
      add(column_weight(x), sources[0] + (x - columns.begin) * resize.out.channels);
    }
    const Taps taps = resize.rows.taps(y);
    advance_to(taps.low);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      upper[i] += (1.0F - taps.share) * line[i];
      lower[i] += taps.share * line[i];
    }
  }
  advance_to(end);
}

}  // namespace

template <>
std::int64_t workspace_floats(const UpsampleForward& /*call*/) {
  return 0;
}

template <>
void run(const UpsampleForward& call) {
  with_pack(call.x.dtype, call.resize.in.channels, [&]<class T, int kWidth>() {
    const Strips strips(call.resize.out, kWidth);
    launch(upsample_forward<T, kWidth>, ceil_div(strips.count, kThreads), kThreads, 0, call, strips);
  });
}

template <>
std::int64_t workspace_floats(const UpsampleBackward& /*call*/) {
  return 0;
}

template <>
void run(const UpsampleBackward& call) {
  with_pack(call.dy.dtype, call.resize.in.channels, [&]<class T, int kWidth>() {
    const Strips strips(call.resize.in, kWidth);
    launch(upsample_backward<T, kWidth>, ceil_div(strips.count, kThreads), kThreads, 0, call, strips);
  });
}

}  // namespace infoflow::kernels::cuda

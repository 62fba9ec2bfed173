// A thread owns a pack of channels in a strip of rows, so that neighbouring rows share their loads.
#include "kernels/upsample.h"

#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {
namespace {

constexpr int kForwardRows = 8;
constexpr int kBackwardRows = 4;

// Splits a map into strips of `rows` rows, one pixel wide and one pack deep.
struct Strips {
  struct Place {
    int image, y, x, channel;
  };
  Divisor packs, width, per_column;
  int rows, pack_width, count;

  Strips(const MapShape& shape, int strip_rows, int channels_per_pack)
      : packs(shape.channels / channels_per_pack),
        width(shape.width),
        per_column(ceil_div(shape.height, strip_rows)),
        rows(strip_rows),
        pack_width(channels_per_pack),
        count(shape.images * per_column.value() * shape.width * packs.value()) {}

  INFOFLOW_DEVICE Place locate(int index) const {
    const auto [pixel, pack] = packs.split(index);
    const auto [line, x] = width.split(pixel);
    const auto [image, strip] = per_column.split(line);
    return {image, strip * rows, x, pack * pack_width};
  }
};

template <class T, int kWidth>
__global__ void __launch_bounds__(kThreads) upsample_forward(const __grid_constant__ UpsampleForward call, Strips strips) {
  await_inputs();
  if (global_index() >= strips.count) return;
  const Resize& resize = call.resize;
  const Strips::Place at = strips.locate(global_index());
  const Taps columns = resize.columns.taps(at.x);
  const auto blend_row = [&](int y) {
    Floats<kWidth> left = load<kWidth>(call.x.as<T>() + resize.in.offset(at.image, y, columns.low) + at.channel);
    const Floats<kWidth> right = load<kWidth>(call.x.as<T>() + resize.in.offset(at.image, y, columns.high) + at.channel);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) left[i] = blend(left[i], right[i], columns.share);
    return left;
  };
  Taps held{-1, -1, 0.0F};
  Floats<kWidth> top{};
  Floats<kWidth> bottom{};
  for (int y = at.y; y < std::min(at.y + kForwardRows, resize.out.height); ++y) {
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

// A gather: each input sums the outputs that read it.
template <class T, int kWidth>
__global__ void __launch_bounds__(kThreads) upsample_backward(const __grid_constant__ UpsampleBackward call, Strips strips) {
  await_inputs();
  if (global_index() >= strips.count) return;
  constexpr int kInFlight = 4;
  const Resize& resize = call.resize;
  const Strips::Place at = strips.locate(global_index());
  const IndexRange rows = resize.rows.readers(at.y, at.y + kBackwardRows - 1);
  const IndexRange columns = resize.columns.readers(at.x, at.x);
  std::array<Floats<kWidth>, kBackwardRows> sums{};
  for (int first = columns.begin; first < columns.end; first += kInFlight) {
    Floats<kInFlight> weights;
    std::array<int, kInFlight> offsets;
#pragma unroll
    for (int tap = 0; tap < kInFlight; ++tap) {
      weights[tap] = first + tap < columns.end ? Axis::weight(resize.columns.source(first + tap), at.x) : 0.0F;
      offsets[tap] = std::min(first + tap, columns.end - 1) * resize.out.channels + at.channel;
    }
#pragma unroll 2
    for (int y = rows.begin; y < rows.end; ++y) {
      Floats<kWidth> line{};
#pragma unroll
      for (int tap = 0; tap < kInFlight; ++tap) {
        const Floats<kWidth> dy = load<kWidth>(call.dy.as<T>() + resize.out.offset(at.image, y, 0) + offsets[tap]);
#pragma unroll
        for (int i = 0; i < kWidth; ++i) line[i] += weights[tap] * dy[i];
      }
#pragma unroll
      for (int row = 0; row < kBackwardRows; ++row) {
        const float weight = Axis::weight(resize.rows.source(y), at.y + row);
#pragma unroll
        for (int i = 0; i < kWidth; ++i) sums[row][i] += weight * line[i];
      }
    }
  }
#pragma unroll
  for (int row = 0; row < kBackwardRows; ++row) {
    if (at.y + row >= resize.in.height) break;
    store(call.dx.as<T>() + resize.in.offset(at.image, at.y + row, at.x) + at.channel, sums[row], call.dx.accumulate);
  }
}

}  // namespace

template <>
int workspace_floats(const UpsampleForward& /*call*/) {
  return 0;
}

template <>
void run(const UpsampleForward& call) {
  with_pack(call.x.dtype, call.resize.in.channels, [&]<class T, int kWidth>() {
    const Strips strips(call.resize.out, kForwardRows, kWidth);
    launch(upsample_forward<T, kWidth>, ceil_div(strips.count, kThreads), kThreads, 0, call, strips);
  });
}

template <>
int workspace_floats(const UpsampleBackward& /*call*/) {
  return 0;
}

template <>
void run(const UpsampleBackward& call) {
  with_pack(call.dy.dtype, call.resize.in.channels, [&]<class T, int kWidth>() {
    const Strips strips(call.resize.in, kBackwardRows, kWidth);
    launch(upsample_backward<T, kWidth>, ceil_div(strips.count, kThreads), kThreads, 0, call, strips);
  });
}

}  // namespace infoflow::kernels::cuda

// A block takes a run of one image's pixels. Each thread has several, which repay drawing the window.
#include "kernels/crop.h"

#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {
namespace {

constexpr int kPixelsPerBlock = 4 * kThreads;

template <class T>
__global__ void __launch_bounds__(kThreads) crop_batch(const __grid_constant__ CropBatch call, Divisor side) {
  const int image = block_x();
  const CropBatch::Window window = call.window(image);
  if (block_y() == 0 && thread_index() == 0) call.store_labels(image, window);
  const int area = call.side * call.side;
  const int end = std::min(area, (block_y() + 1) * kPixelsPerBlock);
  for (int pixel = block_y() * kPixelsPerBlock + thread_index(); pixel < end; pixel += kThreads) {
    const auto [y, x] = side.split(pixel);
    const Taps rows = call.row_taps(window, y);
    const Taps columns = call.column_taps(window, x);
    const bool erased = window.erases(y, x);
    const auto blended = [&](int at) {
      return blend<float>(call.row(window, rows.low)[at], call.row(window, rows.high)[at], rows.share);
    };
#pragma unroll
    for (int c = 0; c < 3; ++c) {
      const float byte = blend(blended(3 * columns.low + c), blended(3 * columns.high + c), columns.share);
      call.images.as<T>()[3 * (image * area + pixel) + c] = T(erased ? 0.0F : call.normalized(byte, c));
    }
  }
}

}  // namespace

template <>
std::int64_t workspace_floats(const CropBatch& /*call*/) {
  return 0;
}

template <>
void run(const CropBatch& call) {
  launch(call.images.dtype == DType::bf16 ? crop_batch<bf16> : crop_batch<float>,
         dim3(call.batch, ceil_div(call.side * call.side, kPixelsPerBlock)), kThreads, 0, call, Divisor(call.side));
}

}  // namespace infoflow::kernels::cuda

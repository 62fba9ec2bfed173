// Blends two stored rows as vectors, and then picks the columns from that.
#include "kernels/crop.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

using Pixel = float __attribute__((vector_size(16)));  // the fourth lane is the next pixel's red, and is not used

struct Buffers {
  Taps* columns;
  float *blended, *row;

  Buffers(Carver& carver, const CropBatch& call)
      : columns(carver.take<Taps>(call.side)),
        blended(carver.take<float>(3 * call.stored_side + 1)),
        row(carver.take<float>(3 * call.side + 1)) {}
};

template <class T>
void crop_image(const CropBatch call, int image, const Buffers buffers) {
  const CropBatch::Window window = call.window(image);
  call.store_labels(image, window);
  const Pixel scale{call.scale[0], call.scale[1], call.scale[2]};
  const Pixel shift{call.shift[0], call.shift[1], call.shift[2]};
  buffers.blended[3 * window.side] = 0.0F;
  for (int x = 0; x < call.side; ++x) buffers.columns[x] = call.column_taps(window, x);
  for (int y = 0; y < call.side; ++y) {
    const Taps rows = call.row_taps(window, y);
    const std::uint8_t* upper = call.row(window, rows.low);
    const std::uint8_t* lower = call.row(window, rows.high);
    for (int i = 0; i < 3 * window.side; ++i) buffers.blended[i] = blend<float>(upper[i], lower[i], rows.share);
    for (int x = 0; x < call.side; ++x) {
      const auto [low, high, share] = buffers.columns[x];
      const Pixel pixel = blend(load_lanes<Pixel>(buffers.blended + 3 * low, 4),
                                load_lanes<Pixel>(buffers.blended + 3 * high, 4), share);
      store_lanes(buffers.row + 3 * x, pixel * scale + shift, 4);
    }
    for (int x = window.erased_columns.begin; window.erases(y, x); ++x) std::fill_n(buffers.row + 3 * x, 3, 0.0F);
    copy_row(call.images.as<T>() + (image * call.side + y) * 3 * call.side, buffers.row, 3 * call.side);
  }
}

}  // namespace

template <>
std::int64_t workspace_floats(const CropBatch& call) {
  return count_parts(call.batch) * floats_for<Buffers>(call);
}

template <>
void run(const CropBatch& call) {
  with_float_type(call.images.dtype, [&]<class T>() {
    for_each_part(call.batch, count_parts(call.batch), [&](int part, int begin, int end) {
      for (int image = begin; image < end; ++image) {
        crop_image<T>(call, image, carve<Buffers>(call.workspace.as(), part, call));
      }
    });
  });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA

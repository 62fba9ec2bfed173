// Blends two stored rows as vectors, and then picks the columns from that.
#include "kernels/crop.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

struct Buffers {
  Taps* columns;
  float *blended, *row;

  Buffers(Carver& carver, const CropBatch& call)
      : columns(carver.take<Taps>(call.side)),
        blended(carver.take<float>(3 * call.stored_side)),
        row(carver.take<float>(3 * call.side)) {}
};

template <class T>
void crop_image(const CropBatch call, int image, const Buffers buffers) {
  const CropBatch::Window window = call.window(image);
  call.store_labels(image, window);
  for (int x = 0; x < call.side; ++x) buffers.columns[x] = call.column_taps(window, x);
  for (int y = 0; y < call.side; ++y) {
    const Taps rows = call.row_taps(window, y);
    const std::uint8_t* upper = call.row(window, rows.low);
    const std::uint8_t* lower = call.row(window, rows.high);
    for (int i = 0; i < 3 * window.side; ++i) buffers.blended[i] = blend<float>(upper[i], lower[i], rows.share);
    for (int x = 0; x < call.side; ++x) {
      const auto [low, high, share] = buffers.columns[x];
      for (int c = 0; c < 3; ++c) {
        buffers.row[3 * x + c] =
            call.normalized(blend(buffers.blended[3 * low + c], buffers.blended[3 * high + c], share), c);
      }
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

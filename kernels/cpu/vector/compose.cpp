#include "kernels/compose.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {

template <>
void run(const ComposeBatch& call) {
  constexpr int kSide = ComposeBatch::kSide;
  with_float_type(call.images.dtype, [&]<class T>() {
    parallel_for(call.labels.count, 4, [&](int image) {
      const ComposeBatch::Recipe recipe = call.recipe(image);
      call.store_labels(image, recipe);
      std::array<std::uint8_t, 3 * kSide> paint;
      for (int i = 0; i < 3 * kSide; ++i) paint[i] = call.paint(recipe)[i % 3];
      for (int y = 0; y < kSide; ++y) {
        const std::uint8_t* ink = call.ink_row(recipe, y);
        const std::uint8_t* ground = call.ground_row(recipe, y);
        std::array<std::uint8_t, 3 * kSide> spread_ink;
        for (int x = 0; x < kSide; ++x) spread_ink[3 * x] = spread_ink[3 * x + 1] = spread_ink[3 * x + 2] = ink[x];
        std::array<float, 3 * kSide> row;
        for (int i = 0; i < 3 * kSide; ++i) row[i] = ComposeBatch::pixel(spread_ink[i], paint[i], ground[i]);
        copy_row(call.images.as<T>() + (image * kSide + y) * 3 * kSide, row.data(), 3 * kSide);
      }
    });
  });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA

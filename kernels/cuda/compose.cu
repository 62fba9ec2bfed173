// A block takes an image, and a thread four neighbouring pixels.
#include "kernels/compose.h"

#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {
namespace {

constexpr int kPixels = 4;
static_assert(kThreads * kPixels == ComposeBatch::kSide * ComposeBatch::kSide);

template <class T>
__global__ void __launch_bounds__(kThreads) compose_batch(const __grid_constant__ ComposeBatch call) {
  const ComposeBatch::Recipe recipe = call.recipe(block_x());
  const int y = thread_index() * kPixels / ComposeBatch::kSide;
  const int x = thread_index() * kPixels % ComposeBatch::kSide;
  const std::uint8_t* ink = call.ink_row(recipe, y) + x;
  const std::uint8_t* ground = call.ground_row(recipe, y) + 3 * x;
  std::array<Floats<kPixels>, 3> values;
#pragma unroll
  for (int i = 0; i < 3 * kPixels; ++i) {
    values[i / kPixels][i % kPixels] = ComposeBatch::pixel(ink[i / 3], call.paint(recipe)[i % 3], ground[i]);
  }
#pragma unroll
  for (int part = 0; part < 3; ++part) store(call.images.as<T>() + (3 * global_index() + part) * kPixels, values[part]);
  if (thread_index() == 0) call.store_labels(block_x(), recipe);
}

}  // namespace

template <>
void run(const ComposeBatch& call) {
  launch(call.images.dtype == DType::bf16 ? compose_batch<bf16> : compose_batch<float>, call.labels.count, kThreads, 0,
         call);
}

}  // namespace infoflow::kernels::cuda

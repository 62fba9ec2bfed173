// A block paints an image, with its histograms in shared memory.
#include "kernels/restyle.h"

#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {
namespace {

struct BlockTeam {
  INFOFLOW_DEVICE static int index() { return thread_index(); }
  INFOFLOW_DEVICE static int count() { return kThreads; }
  INFOFLOW_DEVICE static void wait() { __syncthreads(); }
  INFOFLOW_DEVICE static void add(int& total, int value) { add_atomically(&total, value); }
  INFOFLOW_DEVICE static void raise(int& highest, int value) { raise_atomically(&highest, value); }
};

template <class T>
__global__ void __launch_bounds__(kThreads) swap_palette(const __grid_constant__ SwapPalette call) {
  call.compute<T>(block_x(), *shared_memory<SwapPalette::Tables>(), BlockTeam{});
}

}  // namespace

template <>
void run(const Luminance& call) {
  launch_each_item(call);
}

template <>
void run(const SwapSpectrum& call) {
  launch_each_item(call);
}

template <>
void run(const SwapPalette& call) {
  launch(call.images.dtype == DType::bf16 ? swap_palette<bf16> : swap_palette<float>, call.labels.count, kThreads,
         sizeof(SwapPalette::Tables), call);
}

}  // namespace infoflow::kernels::cuda

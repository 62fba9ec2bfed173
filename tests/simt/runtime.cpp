// The emulated GPU's runtime and libraries. The stand-ins for cuDNN and cuBLAS follow those libraries' conventions,
// so the code around the calls is tested: argument order, workspaces, bias, accumulation and widening.
#include "kernels/cuda/runtime.h"

#include <cstdlib>

#include "kernels/cuda/libraries.h"
#include "tests/kernels/rig.h"
#include "tests/reference/reference.h"
#include "tests/simt/emulator.h"

namespace infoflow {

std::vector<Machine> machines_under_test() {
  const auto emulated = [](const char* name, simt::Machine machine) {
    return Machine{name, kernels::Backend::cuda, [machine] {
                     simt::machine = machine;
                     return std::string();
                   }};
  };
  // Different sizes take the kernels' plans down different branches.
  return {emulated("emulated_large", {simt::Order::forward, 132, 227 << 10}),
          emulated("emulated_small", {simt::Order::reversed, 2, 99 << 10}),
          emulated("emulated_shuffled", {simt::Order::shuffled, 8, 163 << 10})};
}

namespace kernels::cuda {
namespace {

reference::Values read(const View& view) {
  reference::Values values(view.count);
  for (int index = 0; index < view.count; ++index) values[index] = view.load(index);
  return values;
}

}  // namespace

const GpuInfo& gpu() {
  static GpuInfo info;
  info.multiprocessors = simt::machine.multiprocessors;
  info.shared_bytes = simt::machine.shared_bytes;
  return info;
}

void* allocate(std::size_t bytes) { return std::malloc(bytes); }
void release(void* memory) noexcept { std::free(memory); }
void copy(void* to, const void* from, std::size_t bytes) { memcpy(to, from, bytes); }

int cudnn_workspace_floats(const CudnnCall& /*call*/) { return 16; }

void cudnn_convolve(const CudnnCall& call) {
  const ConvShape& shape = call.shape;
  memset(call.workspace, 0xff, cudnn_workspace_floats(call) * sizeof(float));
  const View x{call.x, shape.in.count(), call.dtype};
  const View weight{call.weight, shape.filters * shape.patch(), call.dtype};
  const View y{call.y, shape.out().count(), call.dtype};
  const reference::Convolution all = reference::convolve(shape, read(x), read(weight), read(y));
  const auto [result, values] = call.pass == ConvPass::forward         ? std::pair(y, all.y)
                                : call.pass == ConvPass::backward_data ? std::pair(x, all.dx)
                                                                       : std::pair(weight, all.dweight);
  for (int index = 0; index < result.count; ++index) {
    Sink{{result}, call.accumulate}.put(index, static_cast<float>(values[index]));
  }
}

void cublas_multiply(const CublasCall& call) {
  for (int column = 0; column < call.n; ++column) {
    for (int row = 0; row < call.m; ++row) {
      double sum = call.beta == 0 ? 0.0 : call.beta * call.c.load(row + column * call.m);
      for (int depth = 0; depth < call.k; ++depth) {
        sum += call.a.load(call.a_transposed ? depth + row * call.a_leading : row + depth * call.a_leading) *
               call.b.load(call.b_transposed ? column + depth * call.b_leading : depth + column * call.b_leading);
      }
      call.c.store(row + column * call.m, static_cast<float>(sum));
    }
  }
}

}  // namespace kernels::cuda
}  // namespace infoflow

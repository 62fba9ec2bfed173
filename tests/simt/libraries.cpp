// Stand-ins for cuDNN and cuBLAS. They follow those libraries' conventions, so the code around the calls is tested:
// argument order, workspaces, bias, accumulation and widening.
#include "kernels/cuda/libraries.h"

#include "tests/reference/reference.h"
#include "tests/simt/faults.h"
#include "tests/simt/submit.h"

namespace infoflow::kernels::cuda {
namespace {

reference::Values read(const View& view) {
  reference::Values values(view.count);
  for (int index = 0; index < view.count; ++index) values[index] = view.load(index);
  return values;
}

// The matrix with each of its `lines` of `depth` elements in one run.
std::vector<float> by_lines(const View& matrix, int lines, int depth, int leading, bool depth_is_inner) {
  std::vector<float> values(static_cast<std::size_t>(lines) * depth);
  for (int line = 0; line < lines; ++line) {
    for (int at = 0; at < depth; ++at) {
      values[line * depth + at] = matrix.load(depth_is_inner ? at + line * leading : line + at * leading);
    }
  }
  return values;
}

// It reads only our own copies, and the sanitizers would take most of its time.
__attribute__((no_sanitize("address", "undefined"))) double dot(const float* a, const float* b, int count) {
  double sum = 0;
  for (int index = 0; index < count; ++index) sum += a[index] * b[index];
  return sum;
}

void multiply(const CublasCall& call) {
  const std::vector<float> rows = by_lines(call.a, call.m, call.k, call.a_leading, call.a_transposed);
  const std::vector<float> columns = by_lines(call.b, call.n, call.k, call.b_leading, !call.b_transposed);
  for (int column = 0; column < call.n; ++column) {
    for (int row = 0; row < call.m; ++row) {
      const double kept = call.beta == 0 ? 0.0 : call.beta * call.c.load(row + column * call.m);
      const double product = dot(&rows[row * call.k], &columns[column * call.k], call.k);
      call.c.store(row + column * call.m, static_cast<float>(kept + product));
    }
  }
}

}  // namespace

int cudnn_workspace_floats(const CudnnCall& /*call*/) { return 100; }

void cudnn_convolve(const CudnnCall& call) {
  const ConvShape& shape = call.shape;
  const View x{call.x, shape.in.count(), call.dtype};
  const View weight{call.weight, shape.filters * shape.patch(), call.dtype};
  const View y{call.y, shape.out().count(), call.dtype};
  const View workspace{call.workspace, cudnn_workspace_floats(call)};
  simt::submit({x, weight, y, workspace}, [=] {
    memset(workspace.data, 0xff, workspace.bytes());
    const reference::Convolution all = reference::convolve(call.shape, read(x), read(weight), read(y));
    const auto [result, values] = call.pass == ConvPass::forward         ? std::pair(y, all.y)
                                  : call.pass == ConvPass::backward_data ? std::pair(x, all.dx)
                                                                         : std::pair(weight, all.dweight);
    const Sink sink{{result}, call.accumulate && simt::planted_fault != simt::Fault::cudnn_overwrites};
    for (int index = 0; index < result.count; ++index) sink.put(index, static_cast<float>(values[index]));
  });
}

void cublas_multiply(const CublasCall& call) {
  // Only the workspace's end is written, since it has megabytes.
  const Out workspace_end{{call.workspace.as() + call.workspace.count - 4, 4}};
  simt::submit({call.a, call.b, call.c, workspace_end}, [=] {
    memset(workspace_end.data, 0xff, workspace_end.bytes());
    multiply(call);
  });
}

}  // namespace infoflow::kernels::cuda

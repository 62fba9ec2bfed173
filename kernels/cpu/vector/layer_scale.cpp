#include "kernels/layer_scale.h"

#include "kernels/cpu/vector/rows.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {

template <>
void run(const LayerScaleForward& call) {
  const int channels = call.scale.count;
  for_each_row(call.x.count / channels, channels, [call, channels](int row) {
    for_each_vector(channels, [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
      const int index = row * channels + at;
      const Vec scaled = load(call.scale.as() + at, lanes) * load_at(call.x, index, lanes);
      store(call.y.as() + index, load(call.residual.as() + index, lanes) + scaled, lanes);
    });
  });
}

template <>
std::int64_t workspace_floats(const LayerScaleBackward& call) {
  return column_sum_floats(call.rows(), call.dscale);
}

template <>
void run(const LayerScaleBackward& call) {
  const int channels = call.channels();
  if (call.dx) {
    for_each_row(call.rows(), channels, [call, channels](int row) {
      for_each_vector(channels, [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
        const int index = row * channels + at;
        put_at(call.dx, index, load(call.dy.as() + index, lanes) * load(call.scale.as() + at, lanes), lanes);
      });
    });
  }
  if (!call.dscale) return;
  sum_columns(call.rows(), call.dscale, call.workspace, [&](int row, int at, int lanes) INFOFLOW_INLINE_LAMBDA {
    return load(call.dy.as() + row * channels + at, lanes) * load_at(call.x, row * channels + at, lanes);
  });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA

#include "kernels/bicubic.h"

#include "kernels/cpu/vector/rows.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {

template <>
void run(const Bicubic& call) {
  const int channels = call.to_shape.channels;
  for_each_row(call.to_shape.pixels(), channels, [call, channels](int pixel) {
    float* to = call.to.as() + pixel * channels;
    if (!call.to.accumulate) memset(to, 0, channels * sizeof(float));
    call.for_each_term(pixel, [&](int offset, float weight) {
      for_each_vector(channels, [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
        put(to + at, weight * load(call.from.as() + offset + at, lanes), lanes, true);
      });
    });
  });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA

// A thread's share of SampleForward. Its items are the packs of each sample's channels, in order.
#pragma once

#include "kernels/cuda/common.cuh"
#include "kernels/sample.h"

namespace infoflow::kernels::cuda {

struct Sampler {
  Divisor packs, samples, width;

  explicit Sampler(const SampleForward& call)
      : packs(call.resize.out.channels / pack_width(call.map.dtype, call.resize.out.channels)),
        samples(call.positions.count / call.resize.out.images),
        width(call.resize.out.width) {}

  template <class T, int kWidth>
  INFOFLOW_DEVICE void take(const SampleForward& call, int item) const {
    const auto [sample, pack] = packs.split(item);
    if (sample >= call.positions.count) return;
    const Resize& resize = call.resize;
    const auto [y, x] = width.split(call.positions.as<int>()[sample]);
    const T* map = call.map.as<T>() + resize.in.offset(samples.split(sample).quotient, 0, 0) + pack * kWidth;
    const Taps rows = resize.rows.taps(y);
    const Taps columns = resize.columns.taps(x);
    Floats<kWidth> result = load<kWidth>(map + resize.in.offset(0, rows.low, columns.low));
    if (!resize.is_identity()) {
      const Floats<kWidth> right = load<kWidth>(map + resize.in.offset(0, rows.low, columns.high));
      const Floats<kWidth> lower = load<kWidth>(map + resize.in.offset(0, rows.high, columns.low));
      const Floats<kWidth> lower_right = load<kWidth>(map + resize.in.offset(0, rows.high, columns.high));
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        result[i] = blend(blend(result[i], right[i], columns.share), blend(lower[i], lower_right[i], columns.share),
                          rows.share);
      }
    }
    store(call.features.as<T>() + item * kWidth, result);
  }
};

}  // namespace infoflow::kernels::cuda

#include "kernels/sample.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

// The pixels that a sample reads, as offsets in its image, and their weights.
struct Corners {
  std::array<int, 4> offsets;
  std::array<float, 4> weights;
  int count;

  INFOFLOW_INLINE Corners(const Resize& resize, int position)
      : offsets{position * resize.in.channels}, weights{1.0F}, count(1) {
    if (resize.is_identity()) return;
    const Taps rows = resize.rows.taps(position / resize.out.width);
    const Taps columns = resize.columns.taps(position % resize.out.width);
    for (count = 0; count < 4; ++count) {
      const bool lower = count >= 2;
      const bool right = count % 2 == 1;
      offsets[count] = resize.in.offset(0, lower ? rows.high : rows.low, right ? columns.high : columns.low);
      weights[count] = (lower ? rows.share : 1.0F - rows.share) * (right ? columns.share : 1.0F - columns.share);
    }
  }
};

template <class T>
void forward(const SampleForward& call) {
  const MapShape in = call.resize.in;
  const int samples = call.positions.count / in.images;
  parallel_for(in.images, 4, [&](int image) {
    const T* map = call.map.as<T>() + in.offset(image, 0, 0);
    for (int sample = image * samples; sample < (image + 1) * samples; ++sample) {
      const Corners corners(call.resize, call.positions.as<int>()[sample]);
      T* features = call.features.as<T>() + sample * in.channels;
      for_each_vector(in.channels, [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
        Vec sum{};
        for (int corner = 0; corner < corners.count; ++corner) {
          sum += corners.weights[corner] * load(map + corners.offsets[corner] + at, lanes);
        }
        store(features + at, sum, lanes);
      });
    }
  });
}

int parts_for(const MapShape& in) { return count_parts(in.images, 4); }
int image_floats(const MapShape& in) { return round_up(in.area() * in.channels, 16); }

// An image's samples are added in order, in fp32.
template <class T>
void backward(const SampleBackward& call) {
  const MapShape in = call.resize.in;
  const int samples = call.positions.count / in.images;
  for_each_part(in.images, parts_for(in), [&](int part, int begin, int end) {
    float* sums = call.workspace.as() + part * image_floats(in);
    for (int image = begin; image < end; ++image) {
      memset(sums, 0, image_floats(in) * sizeof(float));
      for (int sample = image * samples; sample < (image + 1) * samples; ++sample) {
        const Corners corners(call.resize, call.positions.as<int>()[sample]);
        const T* dfeatures = call.dfeatures.as<T>() + sample * in.channels;
        for_each_vector(in.channels, [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
          const Vec gradient = load(dfeatures + at, lanes);
          for (int corner = 0; corner < corners.count; ++corner) {
            put(sums + corners.offsets[corner] + at, corners.weights[corner] * gradient, lanes, true);
          }
        });
      }
      copy_row(call.dmap.as<T>() + in.offset(image, 0, 0), sums, in.area() * in.channels, call.dmap.accumulate);
    }
  });
}

}  // namespace

template <>
void run(const DrawPositions& call) {
  run_each_item(call, 512);
}

template <>
void run(const SampleForward& call) {
  with_float_type(call.map.dtype, [&]<class T>() { forward<T>(call); });
}

template <>
std::int64_t workspace_floats(const SampleBackward& call) {
  return std::int64_t{parts_for(call.resize.in)} * image_floats(call.resize.in);
}

template <>
void run(const SampleBackward& call) {
  with_float_type(call.dmap.dtype, [&]<class T>() { backward<T>(call); });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA

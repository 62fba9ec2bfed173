#include "kernels/sample.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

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
          sum += corners.weights[corner] * load(map + corners.pixels[corner] * in.channels + at, lanes);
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
            put(sums + corners.pixels[corner] * in.channels + at, corners.weights[corner] * gradient, lanes, true);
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

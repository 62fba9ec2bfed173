#include "kernels/gelu.h"

#include <numbers>

#include "kernels/cpu/vector/functions.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

// Calls body(index, lanes) for each vector of the elements, on all threads.
template <class Body>
void for_each_vector_in_parallel(int count, const Body& body) {
  for_each_part(count, count_parts(count, kElementsPerThread), [&](int /*part*/, int begin, int end) {
    const Body local = body;
    for_each_vector(end - begin, [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA { local(begin + at, lanes); });
  });
}

template <class T>
INFOFLOW_INLINE Vec gelu_slope(Vec x) {
  const Vec tail = normal_tail<T>(magnitude(x));
  const Vec density = kNormalDensityAtZero * power_of_two<T>(-0.5F * std::numbers::log2e_v<float> * x * x);
  return (x > 0.0F ? 1.0F - tail : tail) + x * density;
}

}  // namespace

template <>
void run(const GeluForward& call) {
  with_float_type(call.x.dtype, [&]<class T>() {
    for_each_vector_in_parallel(call.x.count, [call](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
      store(call.y.as<T>() + at, gelu<T>(load(call.x.as<T>() + at, lanes)), lanes);
    });
  });
}

template <>
void run(const GeluBackward& call) {
  with_float_type(call.x.dtype, [&]<class T>() {
    for_each_vector_in_parallel(call.x.count, [call](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
      const Vec slope = gelu_slope<T>(load(call.x.as<T>() + at, lanes));
      put(call.dx.as<T>() + at, load(call.dy.as<T>() + at, lanes) * slope, lanes, call.dx.accumulate);
    });
  });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA

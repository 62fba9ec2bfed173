// Max-pooling has vectors of its own, since it follows a ResNet's largest map.
#include "kernels/pool.h"

#include "kernels/cpu/vector/simd.h"
#include "kernels/upsample.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

// Vectors at a time, so that no comparison waits for the one before.
constexpr int kVectors = 4;
constexpr int kRun = kVectors * kLanes;

// Calls body(call, image, y, x, first_channel, channels) for each run of channels of a map.
template <class Call, class Body>
void for_each_run(const Call& call, const MapShape shape, const Body& body) {
  const int lines = shape.images * shape.height;
  const int grain = kElementsPerThread / (shape.width * shape.channels);
  for_each_part(lines, count_parts(lines, grain), [&](int /*part*/, int begin, int end) {
    const Call local = call;  // so that the compiler knows that no store changes it
    for (int line = begin; line < end; ++line) {
      for (int x = 0, image = line / shape.height, y = line % shape.height; x < shape.width; ++x) {
        int first = 0;
        for (; first + kRun <= shape.channels; first += kRun) body(local, image, y, x, first, kRun);
        if (first < shape.channels) body(local, image, y, x, first, shape.channels - first);
      }
    }
  });
}

template <class T, class Call>
void pool_plainly(const Call& call, const MapShape& shape) {
  for_each_run(call, shape,
               [&](const Call& local, int image, int y, int x, int first, int count) INFOFLOW_INLINE_LAMBDA {
                 local.template compute<T, kRun>((image * shape.height + y) * shape.width + x, first, count);
               });
}

template <class Visit>
INFOFLOW_INLINE void for_each_in_run(Visit&& visit) {
#pragma GCC unroll 4
  for (int vector = 0; vector < kVectors; ++vector) visit(vector, vector * kLanes);
}

template <class T, bool kHasWinners>
void find_maxima(const PoolForward& all) {
  const MapShape out = all.shape.out();
  for_each_run(
      all, out, [out](const PoolForward& call, int image, int y, int x, int first, int count) INFOFLOW_INLINE_LAMBDA {
        if (count < kRun) return call.compute<T, kRun>((image * out.height + y) * out.width + x, first, count);
        const MapShape& in = call.shape.in;
        const Window& window = call.shape.window;
        const int top = y * window.stride - window.padding;
        const int left = x * window.stride - window.padding;
        std::array<Vec, kVectors> best;
        std::array<Words, kVectors> winners;
        best.fill(splat(-INFINITY));
        winners.fill(Words{} + static_cast<Word>(std::max(0, -top) * window.width + std::max(0, -left)));
        for (int row = std::max(0, top); row < std::min(in.height, top + window.height); ++row) {
          for (int column = std::max(0, left); column < std::min(in.width, left + window.width); ++column) {
            const T* values = call.x.as<T>() + in.offset(image, row, column) + first;
            const Words tap = Words{} + static_cast<Word>((row - top) * window.width + column - left);
            for_each_in_run([&](int vector, int at) INFOFLOW_INLINE_LAMBDA {
              const Vec value = load(values + at);
              const auto is_nan = value != value;  // NOLINT(misc-redundant-*): NaN wins
              if constexpr (kHasWinners)
                winners[vector] = is_nan ? tap : (value > best[vector] ? tap : winners[vector]);
              best[vector] = is_nan ? value : (value > best[vector] ? value : best[vector]);
            });
          }
        }
        const int offset = out.offset(image, y, x) + first;
        for_each_in_run([&](int vector, int at) INFOFLOW_INLINE_LAMBDA {
          if (at * sizeof(T) % 64 == 0) {
            for (int row = 1; row <= window.stride; ++row) {
              for (int column = 0; column < window.stride; ++column) {
                prefetch(call.x.as<T>(), in.offset(image, top + window.height - 1 + row, left + column) + first + at);
              }
            }
          }
          store(call.y.as<T>() + offset + at, best[vector]);
          if constexpr (kHasWinners) store_lanes(call.winners.as<int>() + offset + at, winners[vector], kLanes);
        });
      });
}

// The windows that hold an input.
INFOFLOW_INLINE IndexRange windows_at(int input, int extent, const Window& window, int outputs) {
  const int at = input + window.padding;
  return {.begin = ceil_div(std::max(0, at - extent + 1), window.stride),
          .end = std::min(outputs, at / window.stride + 1)};
}

template <class T, int kStride>
void return_to_maxima(const PoolBackward& all) {
  const MapShape in = all.shape.in;
  const MapShape out = all.shape.out();
  for_each_run(all, in,
               [in, out](const PoolBackward& call, int image, int y, int x, int first, int count)
                   INFOFLOW_INLINE_LAMBDA {
                     if (count < kRun)
                       return call.compute<T, kRun>((image * in.height + y) * in.width + x, first, count);
                     Window window = call.shape.window;
                     window.stride = kStride;
                     const IndexRange rows = windows_at(y, window.height, window, out.height);
                     const IndexRange columns = windows_at(x, window.width, window, out.width);
                     std::array<Vec, kVectors> sums{};
                     for (int row = rows.begin; row < rows.end; ++row) {
                       for (int column = columns.begin; column < columns.end; ++column) {
                         const Word tap = (y + window.padding - row * kStride) * window.width + x + window.padding -
                                          column * kStride;
                         const int offset = out.offset(image, row, column) + first;
                         for_each_in_run([&](int vector, int at) INFOFLOW_INLINE_LAMBDA {
                           const auto winners = load_lanes<Words>(call.winners.as<int>() + offset + at, kLanes);
                           const Vec with_gradient = sums[vector] + load(call.dy.as<T>() + offset + at);
                           sums[vector] = winners == tap ? with_gradient : sums[vector];
                         });
                       }
                     }
                     const int ahead = out.offset(image, rows.end, x / kStride) + first;
                     T* dx = call.dx.as<T>() + in.offset(image, y, x) + first;
                     for_each_in_run([&](int vector, int at) INFOFLOW_INLINE_LAMBDA {
                       prefetch(call.winners.as<int>(), ahead + at);
                       if (at * sizeof(T) % 64 == 0) {
                         prefetch(call.dy.as<T>(), ahead + at);
                         prefetch(dx, 16 * in.channels + at);
                       }
                       put(dx + at, sums[vector], kLanes, call.dx.accumulate);
                     });
                   });
}

}  // namespace

template <>
void run(const PoolForward& call) {
  with_float_type(call.y.dtype, [&]<class T>() {
    if (!call.shape.maximum) return pool_plainly<T>(call, call.shape.out());
    call.winners ? find_maxima<T, true>(call) : find_maxima<T, false>(call);
  });
}

template <>
void run(const PoolBackward& call) {
  with_float_type(call.dx.dtype, [&]<class T>() {
    const bool halves = call.shape.maximum && call.shape.window.stride == 2;
    halves ? return_to_maxima<T, 2>(call) : pool_plainly<T>(call, call.shape.in);
  });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA

// Max and average pooling with any window. As in PyTorch, the average counts the padding.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/convolution.h"

namespace infoflow::kernels {

struct PoolShape {
  MapShape in;
  Window window;

  INFOFLOW_HD MapShape out() const { return window.output(in, in.channels); }
};

struct Coordinates {
  int image, y, x;

  INFOFLOW_HD Coordinates(const MapShape& shape, int pixel)
      : image(pixel / shape.area()), y(pixel / shape.width % shape.height), x(pixel % shape.width) {}
};

// Both calls compute a run of channels of one pixel: a thread's single channel on a GPU, and all of them on a CPU.
struct PoolForward {
  static constexpr const char* name = "pool_forward";
  PoolShape shape;
  In x;
  Out y;
  Out winners;  // i32 like y: the first tap that holds the maximum. Absent for the average.

  void views(auto&& visit) { visit(x, y, winners); }

  template <class T, int kMostChannels>
  INFOFLOW_HD void compute(int pixel, int first_channel, int channels) const {
    const Window& window = shape.window;
    const Coordinates at(shape.out(), pixel);
    std::array<float, kMostChannels> result{};
    std::array<int, kMostChannels> winner{};
    bool first = true;
    for (int tap = 0; tap < window.taps(); ++tap) {
      const int row = at.y * window.stride - window.padding + tap / window.width;
      const int column = at.x * window.stride - window.padding + tap % window.width;
      if (!shape.in.contains(row, column)) continue;
      const T* values = x.as<T>() + shape.in.offset(at.image, row, column) + first_channel;
      for (int c = 0; c < channels; ++c) {
        const auto value = float(values[c]);
        const bool wins = first | (value > result[c]) | (value != value);  // NOLINT(misc-redundant-*): NaN wins
        result[c] = winners ? (wins ? value : result[c]) : result[c] + value / static_cast<float>(window.taps());
        winner[c] = wins ? tap : winner[c];
      }
      first = false;
    }
    const int offset = pixel * shape.in.channels + first_channel;
    for (int c = 0; c < channels; ++c) y.as<T>()[offset + c] = T(result[c]);
    for (int c = 0; c < channels && winners; ++c) winners.as<int>()[offset + c] = winner[c];
  }
};

struct PoolBackward {
  static constexpr const char* name = "pool_backward";
  PoolShape shape;
  In dy, winners;
  Sink dx;

  void views(auto&& visit) { visit(dy, winners, dx); }

  template <class T, int kMostChannels>
  INFOFLOW_HD void compute(int pixel, int first_channel, int channels) const {
    const Window& window = shape.window;
    const MapShape out = shape.out();
    const Coordinates at(shape.in, pixel);
    const int y = at.y + window.padding;
    const int x = at.x + window.padding;
    std::array<float, kMostChannels> sum{};
    for (int row = std::min(y / window.stride, out.height - 1); row >= 0; --row) {
      if (y - row * window.stride >= window.height) break;
      for (int column = std::min(x / window.stride, out.width - 1); column >= 0; --column) {
        if (x - column * window.stride >= window.width) break;
        const int tap = (y - row * window.stride) * window.width + x - column * window.stride;
        const int offset = out.offset(at.image, row, column) + first_channel;
        for (int c = 0; c < channels; ++c) {
          const auto gradient = float(dy.as<T>()[offset + c]);
          sum[c] += winners ? (winners.as<int>()[offset + c] == tap ? gradient : 0.0F)
                            : gradient / static_cast<float>(window.taps());
        }
      }
    }
    T* result = dx.as<T>() + pixel * shape.in.channels + first_channel;
    for (int c = 0; c < channels; ++c) result[c] = T(dx.accumulate ? float(result[c]) + sum[c] : sum[c]);
  }
};

}  // namespace infoflow::kernels

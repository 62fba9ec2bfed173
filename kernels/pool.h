// Max and average pooling with any window. As in PyTorch, the average counts the padding.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/convolution.h"

namespace infoflow::kernels {

struct PoolShape {
  MapShape in;
  Window window;
  bool maximum = false;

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
  Out winners;  // optional, i32 like y: the first tap that holds the maximum

  void views(auto&& visit) { visit(x, y, winners); }

  template <class T, int kMostChannels>
  INFOFLOW_HD void compute(int pixel, int first_channel, int channels) const {
    const Window& window = shape.window;
    const Coordinates at(shape.out(), pixel);
    std::array<float, kMostChannels> result{};
    std::array<int, kMostChannels> winner{};
    const int top = at.y * window.stride - window.padding;
    const int left = at.x * window.stride - window.padding;
    if (shape.maximum) {
      for (int c = 0; c < channels; ++c) result[c] = -INFINITY;
      for (int c = 0; c < channels; ++c) winner[c] = std::max(0, -top) * window.width + std::max(0, -left);
    }
    for (int row = std::max(0, top); row < std::min(shape.in.height, top + window.height); ++row) {
      for (int column = std::max(0, left); column < std::min(shape.in.width, left + window.width); ++column) {
        const T* values = x.as<T>() + shape.in.offset(at.image, row, column) + first_channel;
        const int tap = (row - top) * window.width + column - left;
        if (!shape.maximum) {
          for (int c = 0; c < channels; ++c) result[c] += float(values[c]) / static_cast<float>(window.taps());
          continue;
        }
        for (int c = 0; c < channels; ++c) {
          const auto value = float(values[c]);
          const bool wins = (value > result[c]) | (value != value);  // NOLINT(misc-redundant-*): NaN wins
          result[c] = wins ? value : result[c];
          winner[c] = wins ? tap : winner[c];
        }
      }
    }
    const int offset = pixel * shape.in.channels + first_channel;
    for (int c = 0; c < channels; ++c) y.as<T>()[offset + c] = T(result[c]);
    if (!winners) return;
    for (int c = 0; c < channels; ++c) winners.as<int>()[offset + c] = winner[c];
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
          sum[c] += shape.maximum ? (winners.as<int>()[offset + c] == tap ? gradient : 0.0F)
                                  : gradient / static_cast<float>(window.taps());
        }
      }
    }
    T* result = dx.as<T>() + pixel * shape.in.channels + first_channel;
    for (int c = 0; c < channels; ++c) result[c] = T(dx.accumulate ? float(result[c]) + sum[c] : sum[c]);
  }
};

}  // namespace infoflow::kernels

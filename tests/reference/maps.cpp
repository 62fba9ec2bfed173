#include <algorithm>
#include <cmath>

#include "tests/reference/reference.h"

namespace infoflow::reference {
namespace {

// Calls visit(output pixel, tap, input pixel) for each tap that lies on the map.
template <class Visit>
void for_each_tap(const MapShape& in, const kernels::Window& window, Visit visit) {
  const int height = (in.height + 2 * window.padding - window.height) / window.stride + 1;
  const int width = (in.width + 2 * window.padding - window.width) / window.stride + 1;
  for (int pixel = 0; pixel < in.images * height * width; ++pixel) {
    for (int tap = 0; tap < window.height * window.width; ++tap) {
      const int y = pixel / width % height * window.stride + tap / window.width - window.padding;
      const int x = pixel % width * window.stride + tap % window.width - window.padding;
      if (y >= 0 && y < in.height && x >= 0 && x < in.width) {
        visit(pixel, tap, (pixel / width / height * in.height + y) * in.width + x);
      }
    }
  }
}

// The two inputs of one output along an axis, with their weights.
std::array<std::pair<int, double>, 2> neighbours(int output, int inputs, int outputs, bool align_corners) {
  const double source = align_corners ? (outputs > 1 ? 1.0 * output * (inputs - 1) / (outputs - 1) : 0.0)
                                      : std::max(0.0, (output + 0.5) * inputs / outputs - 0.5);
  const int low = static_cast<int>(source);
  return {{{low, 1 - (source - low)}, {std::min(low + 1, inputs - 1), source - low}}};
}

}  // namespace

Convolution convolve(const kernels::ConvShape& shape, const Values& x, const Values& weight, const Values& dy) {
  Convolution result{Values(dy.size()), Values(x.size()), Values(weight.size())};
  const int channels = shape.in.channels;
  for_each_tap(shape.in, shape.window, [&](int pixel, int tap, int source) {
    for (int filter = 0; filter < shape.filters; ++filter) {
      for (int channel = 0; channel < channels; ++channel) {
        const int in = source * channels + channel;
        const int out = pixel * shape.filters + filter;
        const int link = (filter * shape.window.taps() + tap) * channels + channel;
        result.y[out] += x[in] * weight[link];
        result.dx[in] += dy[out] * weight[link];
        result.dweight[link] += dy[out] * x[in];
      }
    }
  });
  return result;
}

Differentiated pool(const MapShape& in, const kernels::Window& window, bool maximum, const Values& x,
                    const Values& dy) {
  Differentiated result{Values(dy.size()), Values(x.size())};
  std::vector<int> winners(dy.size(), -1);
  for_each_tap(in, window, [&](int pixel, int /*tap*/, int source) {
    for (int channel = 0; channel < in.channels; ++channel) {
      const int from = source * in.channels + channel;
      const int to = pixel * in.channels + channel;
      if (winners[to] < 0 || x[from] > x[winners[to]]) winners[to] = from;
      if (maximum) continue;
      result.y[to] += x[from] / window.taps();
      result.dx[from] += dy[to] / window.taps();
    }
  });
  for (std::size_t to = 0; maximum && to < dy.size(); ++to) {
    result.y[to] = x[winners[to]];
    result.dx[winners[to]] += dy[to];
  }
  return result;
}

Differentiated upsample(const MapShape& in, int height, int width, bool align_corners, const Values& x,
                        const Values& dy) {
  Differentiated result{Values(dy.size()), Values(x.size())};
  for (int to = 0; to < std::ssize(dy); ++to) {
    const int pixel = to / in.channels;
    for (const auto& [row, row_weight] : neighbours(pixel / width % height, in.height, height, align_corners)) {
      for (const auto& [column, column_weight] : neighbours(pixel % width, in.width, width, align_corners)) {
        const int from =
            ((pixel / width / height * in.height + row) * in.width + column) * in.channels + to % in.channels;
        result.y[to] += row_weight * column_weight * x[from];
        result.dx[from] += row_weight * column_weight * dy[to];
      }
    }
  }
  return result;
}

Moments moments(const Values& x, int channels) {
  const double rows = static_cast<double>(x.size()) / channels;
  Moments result{Values(channels), Values(channels)};
  for (std::size_t i = 0; i < x.size(); ++i) result.mean[i % channels] += x[i] / rows;
  for (std::size_t i = 0; i < x.size(); ++i) {
    result.variance[i % channels] += std::pow(x[i] - result.mean[i % channels], 2) / rows;
  }
  return result;
}

Norm batch_norm(const MapShape& in, const Values& x, const Moments& given, bool batch_moments, const Values& gamma,
                const Values& beta, double slope, bool pooled, const Values& dy) {
  const auto deviation = [&](std::size_t i) { return std::sqrt(given.variance[i % in.channels] + 1e-5); };
  Values standard(x.size());
  Values activated(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) {
    standard[i] = (x[i] - given.mean[i % in.channels]) / deviation(i);
    const double value = standard[i] * gamma[i % in.channels] + beta[i % in.channels];
    activated[i] = value > 0 ? value : slope * value;
  }
  auto [y, gradient] = pooled ? pool(in, {2, 2, 2, 0}, true, activated, dy) : Differentiated{activated, dy};
  Norm result{y, Values(x.size()), Values(in.channels), Values(in.channels)};
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (activated[i] <= 0) gradient[i] *= slope;
    result.dgamma[i % in.channels] += gradient[i] * standard[i];
    result.dbeta[i % in.channels] += gradient[i];
  }
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double through_moments =
        (result.dbeta[i % in.channels] + standard[i] * result.dgamma[i % in.channels]) / in.pixels();
    result.dx[i] = gamma[i % in.channels] / deviation(i) * (gradient[i] - (batch_moments ? through_moments : 0));
  }
  return result;
}

}  // namespace infoflow::reference

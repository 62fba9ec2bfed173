#include "tests/reference/transformer.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace infoflow::reference {
namespace {

double cubic(double distance) {
  const double d = std::abs(distance);
  if (d <= 1) return 1.25 * d * d * d - 2.25 * d * d + 1;
  return d < 2 ? -0.75 * d * d * d + 3.75 * d * d - 6 * d + 3 : 0;
}

// matrix[output][input], with the input's ends repeated for ever.
std::vector<Values> cubic_matrix(int inputs, int outputs) {
  std::vector matrix(outputs, Values(inputs));
  for (int output = 0; output < outputs; ++output) {
    const double centre = (output + 0.5) * inputs / outputs - 0.5;
    for (int input = -3; input < inputs + 3; ++input) {
      matrix[output][std::clamp(input, 0, inputs - 1)] += cubic(centre - input);
    }
  }
  return matrix;
}

Values softmax(Values scores) {
  const double highest = std::ranges::max(scores);
  for (double& score : scores) score = std::exp(score - highest);
  const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
  for (double& score : scores) score /= total;
  return scores;
}

}  // namespace

LayerNorm layer_norm(const Values& x, const Values& gamma, const Values& beta, double epsilon, const Values& dy) {
  const auto channels = static_cast<int>(gamma.size());
  LayerNorm result{Values(x.size()), Values(x.size()), Values(channels)};
  for (int first = 0; first < std::ssize(x); first += channels) {
    const Moments row = moments({x.begin() + first, x.begin() + first + channels}, 1);
    const double deviation = std::sqrt(row.variance[0] + epsilon);
    const auto normalized = [&](int channel) { return (x[first + channel] - row.mean[0]) / deviation; };
    for (int out = 0; out < channels; ++out) {
      result.y[first + out] = normalized(out) * gamma[out] + beta[out];
      result.dgamma[out] += dy[first + out] * normalized(out);
      for (int in = 0; in < channels; ++in) {
        const double jacobian = ((in == out ? 1 : 0) - (1 + normalized(in) * normalized(out)) / channels) / deviation;
        result.dx[first + in] += dy[first + out] * gamma[out] * jacobian;
      }
    }
  }
  return result;
}

Differentiated gelu(const Values& x, const Values& dy) {
  Differentiated result;
  for (std::size_t index = 0; index < x.size(); ++index) {
    const double below = std::erfc(-x[index] / std::numbers::sqrt2) / 2;
    const double density = std::exp(-x[index] * x[index] / 2) / std::sqrt(2 * std::numbers::pi);
    result.y.push_back(x[index] * below);
    result.dx.push_back(dy[index] * (below + x[index] * density));
  }
  return result;
}

Differentiated resize_bicubic(const MapShape& in, int height, int width, const Values& x, const Values& dy) {
  const MapShape out{in.images, height, width, in.channels};
  const std::vector<Values> down = cubic_matrix(in.height, height);
  const std::vector<Values> across = cubic_matrix(in.width, width);
  Differentiated result{Values(out.count()), Values(in.count())};
  for (int pixel = 0; pixel < out.pixels(); ++pixel) {
    for (int source = 0; source < in.area(); ++source) {
      const double weight = down[pixel / width % height][source / in.width] * across[pixel % width][source % in.width];
      const int from = in.offset(pixel / out.area(), source / in.width, source % in.width);
      for (int channel = 0; channel < in.channels; ++channel) {
        result.y[pixel * in.channels + channel] += weight * x[from + channel];
        result.dx[from + channel] += weight * dy[pixel * in.channels + channel];
      }
    }
  }
  return result;
}

Attention attention(const AttentionExtents& extents, const Values& qkv, const Values& dy) {
  const int tokens = extents.tokens;
  const int size = extents.head_size;
  const int channels = extents.heads * size;
  const double scale = 1 / std::sqrt(size);
  Attention result{Values(dy.size()), Values(qkv.size()), Values(extents.images * tokens)};
  for (int row = 0; row < extents.images * tokens * extents.heads; ++row) {
    const int head = row % extents.heads;
    const int token = row / extents.heads % tokens;
    const int image = row / extents.heads / tokens;
    const auto at = [&](int which, int part) { return ((image * tokens + which) * 3 + part) * channels + head * size; };
    const int query = at(token, 0);
    Values scores(tokens);
    Values dweights(tokens);
    for (int other = 0; other < tokens; ++other) {
      scores[other] = scale * std::inner_product(&qkv[query], &qkv[query] + size, &qkv[at(other, 1)], 0.0);
      dweights[other] = std::inner_product(&dy[row * size], &dy[row * size] + size, &qkv[at(other, 2)], 0.0);
    }
    const Values weights = softmax(scores);
    const double mean = std::inner_product(weights.begin(), weights.end(), dweights.begin(), 0.0);
    for (int other = 0; other < tokens; ++other) {
      if (token == 0) result.first_token[image * tokens + other] += weights[other] / extents.heads;
      const double dscore = scale * weights[other] * (dweights[other] - mean);
      const int key = at(other, 1);
      const int value = at(other, 2);
      for (int i = 0; i < size; ++i) {
        result.y[row * size + i] += weights[other] * qkv[value + i];
        result.dqkv[query + i] += dscore * qkv[key + i];
        result.dqkv[key + i] += dscore * qkv[query + i];
        result.dqkv[value + i] += weights[other] * dy[row * size + i];
      }
    }
  }
  return result;
}

}  // namespace infoflow::reference

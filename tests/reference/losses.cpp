#include <algorithm>
#include <cmath>

#include "tests/reference/reference.h"

namespace infoflow::reference {
namespace {

double softplus(double x) { return x > 40 ? x : std::log1p(std::exp(x)); }
double sigmoid(double x) { return std::exp(-softplus(-x)); }

double log_sum_exp(const Values& values) {
  const double peak = std::ranges::max(values);
  double total = 0;
  for (const double value : values) total += std::exp(value - peak);
  return peak + std::log(total);
}

// A function's value and slope.
using Term = std::pair<double, double>;

Term joint_term(const std::string& name, double v) {
  if (name == "jsd") return {2 * std::log(2.0) - softplus(-v), sigmoid(-v)};
  return name == "dv" || name == "nwj" ? Term{v, 1} : Term{sigmoid(v), sigmoid(v) * sigmoid(-v)};
}

// What is averaged for jsd and nwj, and its logarithm for the others.
Term marginal_term(const std::string& name, double v) {
  if (name == "jsd") return {softplus(v), sigmoid(v)};
  if (name == "nwj") {
    return v <= 21 ? Term{std::exp(v - 1), std::exp(v - 1)} : Term{std::exp(20.0) * (v - 20), std::exp(20.0)};
  }
  return name == "dv" ? Term{v, 1} : Term{-softplus(v), -sigmoid(v)};
}

}  // namespace

Critic critic(const Mlp& mlp, const Values& x, const Values& z, int samples, double slope, double (*round)(double),
              const Values& dscores) {
  const int x_channels = static_cast<int>(x.size()) / samples;
  const int z_channels = static_cast<int>(z.size()) / (2 * samples);
  const int layers = static_cast<int>(mlp.weights.size());
  Critic result{{}, Values(x.size()), Values(z.size()), mlp};
  for (int layer = 0; layer < layers; ++layer) {
    std::ranges::fill(result.gradients.weights[layer], 0);
    std::ranges::fill(result.gradients.biases[layer], 0);
  }
  for (int row = 0; row < 2 * samples; ++row) {
    std::vector<Values> values(1);
    for (int c = 0; c < x_channels; ++c) values[0].push_back(x[row / 2 * x_channels + c]);
    for (int c = 0; c < z_channels; ++c) values[0].push_back(z[row * z_channels + c]);
    for (int layer = 0; layer < layers; ++layer) {
      const Values in = values.back();
      Values& out = values.emplace_back(mlp.biases[layer]);
      for (std::size_t link = 0; link < mlp.weights[layer].size(); ++link) {
        out[link / in.size()] += mlp.weights[layer][link] * in[link % in.size()];
      }
      for (double& value : out) value = layer + 1 < layers ? round(value > 0 ? value : slope * value) : value;
    }
    result.scores.push_back(values.back()[0]);

    Values delta{dscores[row]};
    for (int layer = layers - 1; layer >= 0; --layer) {
      const Values& in = values[layer];
      Values before(in.size());
      for (std::size_t out = 0; out < delta.size(); ++out) {
        result.gradients.biases[layer][out] += delta[out];
        for (std::size_t c = 0; c < in.size(); ++c) {
          result.gradients.weights[layer][out * in.size() + c] += delta[out] * in[c];
          before[c] += delta[out] * mlp.weights[layer][out * in.size() + c] * (layer > 0 && in[c] <= 0 ? slope : 1);
        }
      }
      delta = before;
    }
    for (int c = 0; c < x_channels; ++c) result.dx[row / 2 * x_channels + c] += delta[c];
    for (int c = 0; c < z_channels; ++c) result.dz[row * z_channels + c] = delta[x_channels + c];
  }
  return result;
}

Differentiated bound(const std::string& name, const Values& scores) {
  const double count = static_cast<double>(scores.size()) / 2;
  const bool takes_log = name != "jsd" && name != "nwj";
  const double sign = name == "sigmoid-log" ? 1 : -1;
  Values marginals;
  for (std::size_t i = 1; i < scores.size(); i += 2) marginals.push_back(marginal_term(name, scores[i]).first);
  const double log_total = log_sum_exp(marginals);
  Differentiated result{{takes_log ? sign * (log_total - std::log(count)) : 0}};
  for (std::size_t i = 0; i < scores.size(); i += 2) {
    const auto [joint, joint_slope] = joint_term(name, scores[i]);
    const auto [marginal, marginal_slope] = marginal_term(name, scores[i + 1]);
    result.y[0] += (joint - (takes_log ? 0 : marginal)) / count;
    result.dx.push_back(joint_slope / count);
    result.dx.push_back(sign * marginal_slope * (takes_log ? std::exp(marginal - log_total) : 1 / count));
  }
  return result;
}

Differentiated cross_entropy(const Values& logits, const std::vector<int>& labels, double smoothing) {
  const auto rows = static_cast<int>(labels.size());
  const int classes = static_cast<int>(logits.size()) / rows;
  Differentiated result{.y = Values(rows)};
  for (int row = 0; row < rows; ++row) {
    const Values own(logits.begin() + row * classes, logits.begin() + (row + 1) * classes);
    const double log_total = log_sum_exp(own);
    for (int c = 0; c < classes; ++c) {
      const double target = (c == labels[row] ? 1 - smoothing : 0) + smoothing / classes;
      result.y[row] += target * (log_total - own[c]);
      result.dx.push_back(std::exp(own[c] - log_total) - target);
    }
  }
  return result;
}

}  // namespace infoflow::reference

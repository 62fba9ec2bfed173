#include "ifm/linear_fit.h"

#include <cmath>
#include <numeric>

#include "engine/optimizer.h"
#include "engine/program.h"

namespace infoflow {
namespace {

constexpr int kSteps = 150;
constexpr float kRate = 0.02F;
// A share of the mean variance, so that a dead channel's rounding errors are not scaled up.
constexpr double kVarianceFloor = 0.05;

}  // namespace

LinearFit::LinearFit(const FeatureTable& features, Device device) : features_(features), device_(device) {
  const int columns = features.columns;
  std::vector<double> means(columns);
  std::vector<double> variances(columns);
  const auto add_rows = [&](std::vector<double>& totals, auto term) {
    for (int row = 0; row < features.rows(); ++row) {
      for (int column = 0; column < columns; ++column) {
        totals[column] += term(features.values[row * columns + column] - means[column]);
      }
    }
    for (double& total : totals) total /= features.rows();
  };
  std::vector<double> sums(columns);
  add_rows(sums, [](double value) { return value; });
  means = sums;
  add_rows(variances, [](double value) { return value * value; });
  const double floor = kVarianceFloor * std::accumulate(variances.begin(), variances.end(), 0.0) / columns + 1e-20;
  means_.assign(means.begin(), means.end());
  for (const double variance : variances) scales_.push_back(static_cast<float>(1 / std::sqrt(variance + floor)));
}

LinearHead LinearFit::operator()(const std::vector<int>& rows, const std::vector<int>& labels, int classes) const {
  const int count = static_cast<int>(rows.size());
  const int columns = features_.columns;
  std::vector<float> scaled(count_elements({count, columns}));
  for (int index = 0; index < count; ++index) {
    for (int column = 0; column < columns; ++column) {
      scaled[index * columns + column] =
          (features_.values[rows[index] * columns + column] - means_[column]) * scales_[column];
    }
  }
  const Tensor x = Tensor::from(scaled, {count, columns}, device_);
  const Tensor y = Tensor::from(labels, {count}, device_);
  Tensor weight = Tensor::zeros({classes, columns}, DType::f32, device_);
  Tensor bias = Tensor::zeros({classes}, DType::f32, device_);
  const Optimizer optimizer({{"weight", &weight}, {"bias", &bias}}, {.rule = Rule::adamax,
                                                                     .learning_rate = {kRate, Decay::cosine, 0, kSteps},
                                                                     .weight_decay = 1.0F / static_cast<float>(count)});
  const StepCounter counter(device_);
  Program step(device_, [&] {
    backward(cross_entropy(linear(x, weight, bias), y));
    optimizer.step(counter);
    counter.advance();
  });
  for (int done = 0; done < kSteps; ++done) step.run();

  LinearHead head{weight.to_floats(), bias.to_floats()};
  for (int index = 0; index < classes * columns; ++index) {
    head.weight[index] *= scales_[index % columns];
    head.bias[index / columns] -= head.weight[index] * means_[index % columns];
  }
  return head;
}

}  // namespace infoflow

#include "ifm/analysis/principal_axes.h"

#include <algorithm>
#include <cmath>

#include "engine/launch.h"
#include "engine/ops.h"
#include "kernels/gemm.h"

namespace infoflow {
namespace {

constexpr int kMostSpanningAxes = 320;
constexpr int kLeadingAxes = 96;
constexpr int kPowerIterations = 2;
// What is left of a row that depends on those before it is rounding, and about this share of it or less.
constexpr double kRounding = 1e-6;

double dot(const double* a, const double* b, int count) {
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (int index = 0; index < count; ++index) total += a[index] * b[index];
  return total;
}

// By Gram and Schmidt. A row that depends on those before it becomes zero.
Tensor orthonormal(const Tensor& rows) {
  const std::vector<float> given = rows.to_floats();
  std::vector<double> values(given.begin(), given.end());
  const int columns = rows.extent(1);
  for (int first = 0; first < rows.count(); first += columns) {
    double* row = &values[first];
    const double length = std::sqrt(dot(row, row, columns));
    for (const double* axis = values.data(); axis < row; axis += columns) {
      const double along = dot(row, axis, columns);
      for (int column = 0; column < columns; ++column) row[column] -= along * axis[column];
    }
    const double left = std::sqrt(dot(row, row, columns));
    const double scale = left > kRounding * length ? 1 / left : 0;
    for (int column = 0; column < columns; ++column) row[column] *= scale;
  }
  return Tensor::from(std::vector<float>(values.begin(), values.end()), rows.shape(), rows.device());
}

Tensor product(const Tensor& a, const Tensor& b) {
  Tensor result = Tensor::empty({a.extent(0), b.extent(1)}, DType::f32, a.device());
  launch(a.device(), kernels::Gemm{.a = a.in(),
                                   .b = b.in(),
                                   .out = overwriting(result.out()),
                                   .m = a.extent(0),
                                   .n = b.extent(1),
                                   .k = a.extent(1)});
  return result;
}

}  // namespace

Tensor leading_axes(const Tensor& features, int count, int iterations) {
  const int columns = features.extent(1);
  Tensor axes = random_normal({.device = features.device()}, {std::min(columns, count), columns});
  for (int iteration = 0; iteration < iterations; ++iteration) {
    axes = orthonormal(product(linear(axes, features), features));
  }
  return axes;
}

PrincipalAxes::PrincipalAxes(const Tensor& features)
    : spans_rows_(features.extent(0) <= std::min(features.extent(1), kMostSpanningAxes)),
      axes_(spans_rows_ ? orthonormal(features) : leading_axes(features, kLeadingAxes, kPowerIterations)) {}

Tensor PrincipalAxes::rotated(const Tensor& features) const {
  const Tensor coordinates = linear(features, axes_);
  return spans_rows_ ? coordinates : concatenate({coordinates, features - product(coordinates, axes_)}, 1);
}

Tensor PrincipalAxes::original(const Tensor& weights) const {
  const int count = axes_.extent(0);
  if (spans_rows_) return product(weights, axes_);
  const Tensor rest = slice(weights, 1, count, weights.extent(1));
  return rest + product(slice(weights, 1, 0, count) - linear(rest, axes_), axes_);
}

}  // namespace infoflow

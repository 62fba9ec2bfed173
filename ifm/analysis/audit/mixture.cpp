#include "ifm/analysis/audit/mixture.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace infoflow::audit {
namespace {

using Vector = std::vector<double>;
using Matrix = std::vector<Vector>;

// The share of a class's choice of components that is spread over all of them, at first and then ever after.
constexpr double kFirstDoubt = 0.4, kDoubt = 0.05;
constexpr double kLeastDeviation = 1e-4;
constexpr double kLeastWeight = 1e-9;

double dot(const Vector& a, const Vector& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

void add_scaled(Vector& to, double factor, const Vector& from) {
  for (std::size_t at = 0; at < to.size(); ++at) to[at] += factor * from[at];
}

void add_outer(Matrix& to, double factor, const Vector& vector) {
  for (std::size_t row = 0; row < to.size(); ++row) add_scaled(to[row], factor * vector[row], vector);
}

// By Gauss and Jordan. The matrix is positive definite, so no pivot need be chosen.
Matrix inverse(Matrix matrix) {
  Matrix result(matrix.size(), Vector(matrix.size()));
  for (std::size_t row = 0; row < matrix.size(); ++row) result[row][row] = 1;
  for (std::size_t pivot = 0; pivot < matrix.size(); ++pivot) {
    for (std::size_t row = 0; row < matrix.size(); ++row) {
      if (row == pivot) continue;
      const double factor = -matrix[row][pivot] / matrix[pivot][pivot];
      add_scaled(matrix[row], factor, matrix[pivot]);
      add_scaled(result[row], factor, result[pivot]);
    }
  }
  for (std::size_t row = 0; row < matrix.size(); ++row) {
    for (double& value : result[row]) value /= matrix[row][row];
  }
  return result;
}

// For each point, the nearest of at most so many seeds. Each seed is the point that lies farthest from those before.
std::vector<int> nearest_seeds(const Matrix& points, int most) {
  std::vector<int> seeds(points.size());
  Vector distances(points.size(), INFINITY);
  for (int seed = 0; seed < most; ++seed) {
    const Vector& farthest = points[std::ranges::max_element(distances) - distances.begin()];
    for (std::size_t index = 0; index < points.size(); ++index) {
      Vector difference = points[index];
      add_scaled(difference, -1, farthest);
      const double distance = dot(difference, difference);
      if (distance >= distances[index]) continue;
      distances[index] = distance;
      seeds[index] = seed;
    }
  }
  return seeds;
}

}  // namespace

Mixture::Mixture(const FeatureTable& points, const Half& half, const Options& options)
    : centre_(points.columns), scales_(points.columns), covariance_(points.columns, Vector(points.columns)) {
  for (int column = 0; column < points.columns; ++column) {
    const auto value = [&](int row) { return points.row(half.items[row])[column]; };
    for (int row = 0; row < half.size(); ++row) centre_[column] += half.balanced[row] * value(row);
    double variance = 0;
    for (int row = 0; row < half.size(); ++row)
      variance += half.balanced[row] * std::pow(value(row) - centre_[column], 2);
    scales_[column] = std::sqrt(variance) > kLeastDeviation ? 1 / std::sqrt(variance) : 0;
  }
  for (int row = 0; row < half.size(); ++row) {
    rows_.push_back(standardised(points.row(half.items[row])));
    add_outer(covariance_, half.balanced[row], rows_.back());
  }
  const double ridge = 0.005 + 0.2 * points.columns / half.size();
  for (int column = 0; column < points.columns; ++column) covariance_[column][column] += ridge;

  Matrix shares = first_shares(half, options.most_components);
  maximise(half, shares);
  for (int iteration = 0; iteration < options.iterations; ++iteration) {
    shares = expect(half, shares, iteration == 0 ? kFirstDoubt : kDoubt);
    maximise(half, shares);
  }
}

Vector Mixture::standardised(std::span<const float> point) const {
  Vector result(point.size());
  for (std::size_t at = 0; at < point.size(); ++at) result[at] = (point[at] - centre_[at]) * scales_[at];
  return result;
}

Matrix Mixture::first_shares(const Half& half, int most) const {
  Matrix means(half.classes, Vector(centre_.size()));
  for (int row = 0; row < half.size(); ++row) add_scaled(means[half.labels[row]], half.balanced[row], rows_[row]);
  const int count = std::min(most, half.classes);
  const std::vector<int> of_class = nearest_seeds(means, count);
  Matrix shares(half.size(), Vector(count));
  for (int row = 0; row < half.size(); ++row) shares[row][of_class[half.labels[row]]] = 1;
  return shares;
}

void Mixture::maximise(const Half& half, const Matrix& shares) {
  components_.assign(shares[0].size(), {.weight = kLeastWeight, .mean = Vector(centre_.size())});
  Matrix within = covariance_;
  for (int index = 0; index < components(); ++index) {
    Component& component = components_[index];
    for (int row = 0; row < half.size(); ++row) {
      const double weight = half.balanced[row] * shares[row][index];
      component.weight += weight;
      add_scaled(component.mean, weight, rows_[row]);
    }
    for (double& value : component.mean) value /= component.weight;
    add_outer(within, -component.weight, component.mean);
  }
  const Matrix precision = inverse(within);
  for (Component& component : components_) {
    for (const Vector& row : precision) component.direction.push_back(dot(row, component.mean));
    component.offset = -dot(component.direction, component.mean) / 2;
  }
}

Matrix Mixture::expect(const Half& half, const Matrix& shares, double doubt) const {
  Matrix choices(half.classes, Vector(components()));
  for (int row = 0; row < half.size(); ++row) add_scaled(choices[half.labels[row]], half.weights[row], shares[row]);
  for (Vector& choice : choices) {
    const double total = std::accumulate(choice.begin(), choice.end(), kLeastWeight);
    for (int index = 0; index < components(); ++index) {
      choice[index] = (1 - doubt) * choice[index] / total + doubt * components_[index].weight;
    }
  }
  Matrix next;
  for (int row = 0; row < half.size(); ++row) {
    Vector odds = log_densities(rows_[row]);
    const double peak = std::ranges::max(odds);
    for (int index = 0; index < components(); ++index) {
      odds[index] = choices[half.labels[row]][index] * std::exp(odds[index] - peak);
    }
    const double total = std::accumulate(odds.begin(), odds.end(), 0.0);
    for (double& share : odds) share /= total;
    next.push_back(std::move(odds));
  }
  return next;
}

Vector Mixture::log_densities(const Vector& point) const {
  Vector result;
  result.reserve(components_.size());
  for (const Component& component : components_) result.push_back(dot(component.direction, point) + component.offset);
  return result;
}

Vector Mixture::scores(std::span<const float> point) const {
  Vector result = log_densities(standardised(point));
  for (int index = 0; index < components(); ++index) result[index] += std::log(components_[index].weight);
  return result;
}

double Mixture::distance(int one, int other) const {
  const Component& a = components_[one];
  const Component& b = components_[other];
  return std::max(0.0, -2 * (a.offset + b.offset + dot(a.direction, b.mean)));
}

}  // namespace infoflow::audit

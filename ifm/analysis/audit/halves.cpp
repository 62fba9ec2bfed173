#include "ifm/analysis/audit/halves.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "engine/ops.h"

namespace infoflow::audit {
namespace {

// No cue has so many parameters that it would gain from more.
constexpr int kMostFitted = 4000;
constexpr int kLeastFittedOfClass = 20;
// A class with fewer units than this counts for less than the others, or one image would sway every figure.
constexpr double kLeastFullClass = 4;
constexpr int kShuffles = 3;

void add_unit(Half& half, const std::vector<Halves::Member>& unit) {
  for (const Halves::Member& member : unit) {
    half.items.push_back(member.item);
    half.labels.push_back(member.label);
    half.weights.push_back(1.0 / static_cast<double>(unit.size()));
  }
}

void balance(Half& half) {
  std::vector<double> totals(half.classes);
  for (int row = 0; row < half.size(); ++row) totals[half.labels[row]] += half.weights[row];
  for (int row = 0; row < half.size(); ++row) {
    half.balanced.push_back(half.weights[row] / std::max(totals[half.labels[row]], kLeastFullClass));
  }
  const double total = std::accumulate(half.balanced.begin(), half.balanced.end(), 0.0);
  for (double& weight : half.balanced) weight /= total;
}

}  // namespace

Halves::Halves(const std::vector<Member>& members, int classes)
    : fitted{.classes = classes}, held_out{.classes = classes} {
  std::map<int, std::vector<Member>> by_unit;
  for (const Member& member : members) by_unit[member.unit].push_back(member);
  std::vector<const std::vector<Member>*> units;
  units.reserve(by_unit.size());
  for (const auto& entry : by_unit) units.push_back(&entry.second);

  const RandomStream random = random_stream(0, "halves");
  const int count = static_cast<int>(units.size());
  const int most_dealt = 2 * std::max(kMostFitted / classes, kLeastFittedOfClass);
  std::vector<int> dealt(classes);
  for (int place = 0; place < count; ++place) {
    const std::vector<Member>& unit = *units[random.permuted(place, count, 0)];
    int& turn = dealt[unit.front().label];
    add_unit(turn % 2 == 0 && turn < most_dealt ? fitted : held_out, unit);
    ++turn;
  }
  balance(fitted);
  balance(held_out);
}

Crosstab::Crosstab(const Half& half, const std::vector<double>& weights, const std::vector<int>& of_item, int values)
    : Crosstab(half.classes, values) {
  for (int row = 0; row < half.size(); ++row) at(half.labels[row], of_item[half.items[row]]) += weights[row];
}

std::vector<double> Crosstab::by_class() const {
  std::vector<double> totals(classes_);
  for (std::size_t cell = 0; cell < cells_.size(); ++cell) totals[cell / values_] += cells_[cell];
  return totals;
}

std::vector<double> Crosstab::by_value() const {
  std::vector<double> totals(values_);
  for (std::size_t cell = 0; cell < cells_.size(); ++cell) totals[cell % values_] += cells_[cell];
  return totals;
}

double Crosstab::information() const { return entropy(by_class()) + entropy(by_value()) - entropy(cells_); }

double entropy(const std::vector<double>& weights) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  double nats = 0;
  for (const double weight : weights) {
    if (weight > 0) nats -= weight / total * std::log(weight / total);
  }
  return nats;
}

Information information_in(const Half& half, const std::vector<int>& of_item, int values) {
  constexpr double kLeastEntropy = 1e-9;
  const Crosstab table(half, half.balanced, of_item, values);
  const double most = std::sqrt(entropy(table.by_class()) * entropy(table.by_value()));
  if (most < kLeastEntropy) return {};
  const RandomStream random = random_stream(0, "chance");
  double by_chance = 0;
  for (int shuffle = 0; shuffle < kShuffles; ++shuffle) {
    // The half's own order is random, so a rotation of it is a shuffle.
    const int offset = 1 + kernels::below(random.bits(0, shuffle)[0], half.size() - 1);
    Crosstab shuffled(half.classes, values);
    for (int row = 0; row < half.size(); ++row) {
      shuffled.at(half.labels[row], of_item[half.items[(row + offset) % half.size()]]) += half.balanced[row];
    }
    by_chance += shuffled.information() / kShuffles;
  }
  const double nats = std::max(0.0, table.information() - by_chance);
  return {.nats = nats, .share = std::min(1.0, nats / std::max(most - by_chance, kLeastEntropy))};
}

}  // namespace infoflow::audit

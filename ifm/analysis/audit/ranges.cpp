// The values of a cue that is a text or one number.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "ifm/analysis/audit/values.h"

namespace infoflow::audit {
namespace {

constexpr int kLeastInRange = 3;  // fitted images

double times_log(double weight) { return weight > 0 ? weight * std::log(weight) : 0; }

// The entropy of a changing set's classes, times its weight.
class Impurity {
 public:
  explicit Impurity(int classes) : weights_(classes) {}

  void add(int label, double weight) {
    logs_ += times_log(weights_[label] + weight) - times_log(weights_[label]);
    weights_[label] += weight;
    total_ += weight;
  }
  double value() const { return times_log(total_) - logs_; }

 private:
  std::vector<double> weights_;
  double total_ = 0, logs_ = 0;
};

// The fitted half, in the order of its numbers.
class Line {
 public:
  Line(const std::vector<float>& numbers, const Half& half) : classes_(half.classes) {
    for (int row = 0; row < half.size(); ++row) {
      points_.push_back(
          {.number = numbers[half.items[row]], .label = half.labels[row], .weight = half.balanced[row] * half.size()});
    }
    std::ranges::stable_sort(points_, {}, &Point::number);
  }

  // Each is the best one that can be added to those before it.
  std::vector<float> cuts(int most) const {
    std::vector<Split> open{best_split(0, static_cast<int>(points_.size()))};
    std::vector<float> cuts;
    while (std::ssize(cuts) < most) {
      Split& best = *std::ranges::max_element(open, {}, &Split::merit);
      const Split taken = best;
      if (taken.at == 0) break;
      cuts.push_back(std::max(std::midpoint(points_[taken.at - 1].number, points_[taken.at].number),
                              std::nextafter(points_[taken.at - 1].number, INFINITY)));
      best = best_split(taken.begin, taken.at);
      open.push_back(best_split(taken.at, taken.end));
    }
    return cuts;
  }

  float median_between(float low, float high) const {
    const auto first = std::ranges::lower_bound(points_, low, {}, &Point::number);
    const auto end = std::ranges::lower_bound(points_, high, {}, &Point::number);
    return first[(end - first) / 2].number;
  }

 private:
  struct Point {
    float number = 0;
    int label = 0;
    double weight = 0;
  };
  struct Split {
    int begin = 0, end = 0;
    int at = 0;  // zero if there is none
    double merit = -std::numeric_limits<double>::infinity();
  };

  // The likeliest, if a cut could lie anywhere: among nearly equal ones, that in the widest gap.
  Split best_split(int begin, int end) const {
    Impurity left(classes_);
    Impurity right(classes_);
    for (int at = begin; at < end; ++at) right.add(points_[at].label, points_[at].weight);
    const double before = right.value();
    Split best{.begin = begin, .end = end};
    for (int at = begin + 1; at + kLeastInRange <= end; ++at) {
      const Point& last = points_[at - 1];
      left.add(last.label, last.weight);
      right.add(last.label, -last.weight);
      const double gap = double{points_[at].number} - last.number;
      if (at - begin < kLeastInRange || gap <= 0) continue;
      const double merit = before - left.value() - right.value() + kGapWeight * std::log(gap);
      if (merit > best.merit) best = {.begin = begin, .end = end, .at = at, .merit = merit};
    }
    return best;
  }

  static constexpr double kGapWeight = 2;

  int classes_;
  std::vector<Point> points_;
};

std::vector<int> ranges_of(const std::vector<float>& numbers, const std::vector<float>& sorted_cuts) {
  std::vector<int> ranges(numbers.size());
  std::ranges::transform(numbers, ranges.begin(), [&](float number) {
    return std::ranges::upper_bound(sorted_cuts, number) - sorted_cuts.begin();
  });
  return ranges;
}

// By the least and the largest number that an image has there.
std::vector<std::string> range_names(const std::vector<float>& numbers, const std::vector<int>& ranges, int count,
                                     const std::function<std::string(float)>& text_of) {
  std::vector<float> least(count, INFINITY);
  std::vector<float> largest(count, -INFINITY);
  for (std::size_t item = 0; item < numbers.size(); ++item) {
    least[ranges[item]] = std::min(least[ranges[item]], numbers[item]);
    largest[ranges[item]] = std::max(largest[ranges[item]], numbers[item]);
  }
  std::vector<std::string> names;
  for (int range = 0; range < count; ++range) {
    const std::string low = text_of(least[range]);
    const std::string high = text_of(largest[range]);
    names.push_back(low == high ? low : fmt::format("{} to {}", low, high));
  }
  return names;
}

}  // namespace

Values sort_by_text(const std::vector<std::string>& texts, const Halves& halves) {
  std::map<std::string, int> counts;
  for (const int item : halves.fitted.items) ++counts[texts[item]];
  Values values{.margins = std::vector(texts.size(), 1.0F)};
  for (const auto& [text, count] : counts) {
    if (count >= kLeastInRange) values.names.push_back(text);
  }
  std::ranges::stable_sort(values.names, std::greater(), [&](const std::string& text) { return counts[text]; });
  values.names.resize(std::min(values.count(), kMostValues - 1));
  for (const std::string& text : texts) {
    values.of_item.push_back(static_cast<int>(std::ranges::find(values.names, text) - values.names.begin()));
  }
  if (std::ranges::max(values.of_item) == values.count()) values.names.emplace_back("any other");
  return values;
}

Values sort_by_number(const std::vector<float>& numbers, const Halves& halves,
                      const std::function<std::string(float)>& text_of) {
  const Line line(numbers, halves.fitted);
  // A class may lie on both sides of another.
  const std::vector<float> all_cuts = line.cuts(std::min(halves.fitted.classes + 2, kMostValues) - 1);
  std::vector<float> cuts;
  std::vector<float> best_cuts;
  double best = -1;
  for (const float cut : all_cuts) {
    cuts.insert(std::ranges::upper_bound(cuts, cut), cut);
    const int count = static_cast<int>(cuts.size()) + 1;
    const double share = information_in(halves.held_out, ranges_of(numbers, cuts), count).share;
    if (share <= best) continue;
    best = share;
    best_cuts = cuts;
  }

  Values values{.of_item = ranges_of(numbers, best_cuts), .tried = std::max(1, static_cast<int>(all_cuts.size()))};
  values.names = range_names(numbers, values.of_item, static_cast<int>(best_cuts.size()) + 1, text_of);
  std::vector<float> bounds = best_cuts;
  bounds.insert(bounds.begin(), -INFINITY);
  bounds.push_back(INFINITY);
  for (std::size_t item = 0; item < numbers.size(); ++item) {
    const float low = bounds[values.of_item[item]];
    const float high = bounds[values.of_item[item] + 1];
    const float centre = line.median_between(low, high);
    float margin = best_cuts.empty() ? 1 : INFINITY;
    for (const float bound : {low, high}) {
      if (std::isfinite(bound) && bound != centre)
        margin = std::min(margin, (numbers[item] - bound) / (centre - bound));
    }
    values.margins.push_back(margin);
  }
  return values;
}

}  // namespace infoflow::audit

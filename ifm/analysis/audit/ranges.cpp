// The values of a cue that is a text or one number.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "ifm/analysis/audit/evidence.h"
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
      cuts.push_back(cut_before(taken.at));
      best = best_split(taken.begin, taken.at);
      open.push_back(best_split(taken.at, taken.end));
    }
    return cuts;
  }

  // Otsu's (1979), which parts two crowds whatever their classes are. There must be a cut.
  float cut_between_crowds() const {
    const auto count = static_cast<double>(points_.size());
    double mean = 0;
    for (const Point& point : points_) mean += point.number / count;
    double below = 0;
    double widest = -1;
    int best = 0;
    for (int at = 1; at < std::ssize(points_); ++at) {
      below += points_[at - 1].number - mean;
      const double spread = below * below / (at * (count - at));
      if (points_[at].number == points_[at - 1].number || spread <= widest) continue;
      widest = spread;
      best = at;
    }
    return cut_before(best);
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

  float cut_before(int at) const {
    const float last = points_[at - 1].number;
    return std::max(std::midpoint(last, points_[at].number), std::nextafter(last, INFINITY));
  }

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

// They have no names yet.
Values ranges_of(const std::vector<float>& numbers, const Line& line, std::vector<float> cuts) {
  cuts.insert(cuts.end(), {-INFINITY, INFINITY});
  std::ranges::sort(cuts);
  Values values{.names = std::vector<std::string>(cuts.size() - 1)};
  std::vector<float> centres(values.count());
  for (int range = 0; range < values.count(); ++range)
    centres[range] = line.median_between(cuts[range], cuts[range + 1]);
  for (const float number : numbers) {
    const auto range = static_cast<int>(std::ranges::upper_bound(cuts, number) - cuts.begin()) - 1;
    float margin = values.count() == 1 ? 1 : INFINITY;
    for (const float cut : {cuts[range], cuts[range + 1]}) {
      if (std::isfinite(cut) && cut != centres[range])
        margin = std::min(margin, (number - cut) / (centres[range] - cut));
    }
    values.of_item.push_back(range);
    values.margins.push_back(margin);
  }
  return values;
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
  const std::vector<float> cuts = line.cuts(std::min(halves.fitted.classes + 2, kMostValues) - 1);
  Values values = ranges_of(numbers, line, cuts.empty() ? cuts : std::vector{line.cut_between_crowds()});
  double best = clarity(values, halves.held_out);
  for (auto end = cuts.begin(); end != cuts.end(); ++end) {
    Values tried = ranges_of(numbers, line, {cuts.begin(), end + 1});
    const double found = clarity(tried, halves.held_out);
    if (found <= best) continue;
    best = found;
    values = std::move(tried);
  }
  values.names = range_names(numbers, values.of_item, values.count(), text_of);
  values.tried = static_cast<int>(cuts.size()) + 1;
  return values;
}

}  // namespace infoflow::audit

#include "ifm/analysis/linear_fit.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "ifm/analysis/fit_sample.h"
#include "tests/support.h"

namespace infoflow {
namespace {

struct Cloud {
  FeatureTable table;
  FitRequest request;
};

// Correlated columns of unlike offsets and scales. `signal` moves one column for each class.
Cloud cloud(const Shape& shape, int classes, double signal, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::normal_distribution normal;
  Cloud result{{.columns = shape[1]}, {.classes = classes}};
  for (int row = 0; row < shape[0]; ++row) {
    result.request.labels.push_back(row % classes);
    const double common = 2 * normal(random);
    for (int column = 0; column < shape[1]; ++column) {
      const double value = normal(random) + common + (column == row % classes ? signal : 0);
      result.table.values.push_back(static_cast<float>(value * (1 + column % 3) + column % 5));
    }
  }
  return result;
}

double share_right(const std::vector<int>& guesses, const std::vector<int>& labels) {
  return std::inner_product(guesses.begin(), guesses.end(), labels.begin(), 0.0, std::plus(), std::equal_to()) /
         static_cast<double>(labels.size());
}

// What standardising divides each column by.
std::vector<double> spreads(const FeatureTable& table) {
  std::vector<double> variances;
  for (int column = 0; column < table.columns; ++column) {
    double mean = 0;
    double square = 0;
    for (int row = 0; row < table.rows(); ++row) {
      mean += static_cast<double>(table.row(row)[column]) / table.rows();
      square += std::pow(table.row(row)[column], 2) / table.rows();
    }
    variances.push_back(square - mean * mean);
  }
  const double floor = 0.05 * std::accumulate(variances.begin(), variances.end(), 0.0) / table.columns;
  for (double& variance : variances) variance = std::sqrt(variance + floor);
  return variances;
}

// At the minimum, the loss's gradient cancels the penalty's. This is what is left of the two, as a share of the
// penalty's, in float64 and from the definition.
double imbalance(const Cloud& data, const LinearHead& head) {
  const auto& [table, request] = data;
  const double total = std::accumulate(request.weights.begin(), request.weights.end(), 0.0);
  std::vector<double> dweight(head.weight.size());
  std::vector<double> dbias(request.classes);
  for (int row = 0; row < table.rows(); ++row) {
    const std::span<const float> x = table.row(row);
    std::vector<double> odds;
    odds.reserve(request.classes);
    for (int c = 0; c < request.classes; ++c) {
      odds.push_back(
          std::exp(std::inner_product(x.begin(), x.end(), &head.weight[c * x.size()], double{head.bias[c]})));
    }
    for (int c = 0; c < request.classes; ++c) {
      const double probability = odds[c] / std::accumulate(odds.begin(), odds.end(), 0.0);
      const double error = request.weights[row] / total * (probability - (c == request.labels[row] ? 1 : 0));
      dbias[c] += error;
      for (int column = 0; column < table.columns; ++column) dweight[c * table.columns + column] += error * x[column];
    }
  }
  const std::vector<double> spread = spreads(table);
  double left = std::inner_product(dbias.begin(), dbias.end(), dbias.begin(), 0.0);
  double size = 0;
  for (std::size_t index = 0; index < dweight.size(); ++index) {
    const double pull = head.penalty * head.weight[index] * spread[index % spread.size()];
    left += std::pow(dweight[index] / spread[index % spread.size()] + pull, 2);
    size += pull * pull;
  }
  return std::sqrt(left / size);
}

class Fit : public DeviceTest {
 protected:
  LinearHead fit(const Cloud& data) const { return LinearFit(data.table, device)(data.request); }
};
ON_EACH_DEVICE(Fit);

TEST_P(Fit, EachHeadOfAPathMeetsTheOptimalityConditions) {
  for (const Shape& shape : {Shape{200, 6}, {20, 50}, {330, 120}}) {
    Cloud data = cloud(shape, 4, 2);
    for (int row = 0; row < shape[0]; ++row) data.request.weights.push_back(static_cast<float>(row % 7));
    const std::vector<double> penalties{1, 1e-2, 1e-3};
    const std::vector<LinearHead> heads = LinearFit(data.table, device).path(data.request, penalties);
    for (std::size_t place = 0; place < penalties.size(); ++place) {
      EXPECT_EQ(heads.at(place).penalty, penalties[place]);
      EXPECT_LT(imbalance(data, heads[place]), 0.05) << to_string(shape) << penalties[place];
    }
    EXPECT_LT(imbalance(data, fit(data)), 0.05);
  }
}

TEST_P(Fit, AWeightIsARepeatedRow) {
  Cloud weighted = cloud({60, 5}, 3, 2);
  weighted.request.penalty = 0.01;
  Cloud repeated = weighted;
  const LinearHead plain = fit(weighted);
  repeated.request.labels.clear();
  for (int row = 0; row < 60; ++row) {
    const int times = row % 4;
    weighted.request.weights.push_back(0.1F * static_cast<float>(times));
    repeated.request.rows.insert(repeated.request.rows.end(), times, row);
    repeated.request.labels.insert(repeated.request.labels.end(), times, weighted.request.labels[row]);
  }
  EXPECT_LT(relative_error(fit(weighted).weight, fit(repeated).weight), 0.01);
  EXPECT_GT(relative_error(fit(weighted).weight, plain.weight), 0.1);
}

TEST_P(Fit, AnOffsetThatAllRowsShareComesOffTheBiases) {
  Cloud data = cloud({60, 5}, 3, 2);
  data.request.penalty = 0.1;
  const LinearHead plain = fit(data);
  const std::vector<float> offset{1, 0, -1};
  data.request.offsets.columns = 3;
  for (int row = 0; row < 60; ++row) std::ranges::copy(offset, std::back_inserter(data.request.offsets.values));
  const LinearHead moved = fit(data);
  EXPECT_LT(relative_error(moved.weight, plain.weight), 0.02);
  for (int label = 0; label < 3; ++label) EXPECT_NEAR(moved.bias[label], plain.bias[label] - offset[label], 0.05);
  data.request.offsets.values.resize(30);
  EXPECT_THAT([&] { fit(data); }, fails_with("10 by 3 offsets"));
}

// These offsets are far too sure. A head that corrects them guesses worse than chance by itself.
TEST_P(Fit, TheSearchScoresLogitsWithTheirOffsets) {
  Cloud data = cloud({300, 3}, 3, 1);
  data.request.offsets = data.table;
  for (std::size_t index = 0; index < data.table.values.size(); ++index) {
    const auto column = static_cast<float>(index % 3);
    data.request.offsets.values[index] = 6 * (data.table.values[index] - column) / (1 + column);
  }
  EXPECT_LE(fit(data).penalty, 1e-2);
}

TEST_P(Fit, HalfTheEmphasisIsFourTimesThePenalty) {
  const Cloud data = cloud({60, 5}, 3, 2);
  const LinearHead faint = LinearFit(data.table, device, std::vector(5, 0.5F)).path(data.request, {0.1})[0];
  EXPECT_LT(relative_error(faint.weight, LinearFit(data.table, device).path(data.request, {0.4})[0].weight), 0.02);
}

TEST_P(Fit, CrossValidationPicksAStrongPenaltyOnNoiseAndAWeakOneOnSignal) {
  for (const unsigned seed : {1, 2, 3}) {
    EXPECT_GE(fit(cloud({150, 40}, 3, 0, seed)).penalty, 1) << seed;
    const Cloud clear = cloud({150, 10}, 3, 5, seed);
    const LinearHead head = fit(clear);
    EXPECT_LE(head.penalty, 1e-2) << seed;
    EXPECT_EQ(head.weight, fit(clear).weight);
    const Cloud fresh = cloud({300, 10}, 3, 5, seed + 10);
    EXPECT_GT(share_right(head.guesses(fresh.table, device), fresh.request.labels), 0.95);
  }
}

// Under strong penalties every probability is near 1 / classes, so the first gains are tiny.
TEST_P(Fit, TheSearchGoesOnThoughManyClassesMakeItsFirstGainsSmall) {
  Cloud line = cloud({1000, 1}, 200, 0);
  std::ranges::copy(line.request.labels, line.table.values.begin());
  EXPECT_LE(fit(line).penalty, 1e-3);
}

TEST_P(Fit, OutOfFoldLogitsHaveNotSeenTheirRows) {
  const auto held_out_accuracy = [&](const Cloud& data) {
    const FeatureTable logits = LinearFit(data.table, device).out_of_fold_logits(data.request, {1, 1e-3}).at(1);
    std::vector<int> guesses(logits.rows());
    for (int row = 0; row < logits.rows(); ++row)
      guesses[row] = static_cast<int>(std::ranges::max_element(logits.row(row)) - logits.row(row).begin());
    return share_right(guesses, data.request.labels);
  };
  Cloud noise = cloud({90, 100}, 3, 0);
  noise.request.penalty = 1e-3;
  EXPECT_EQ(fit(noise).guesses(noise.table, device), noise.request.labels);
  EXPECT_LT(held_out_accuracy(noise), 0.5);
  Cloud clear = cloud({90, 8}, 3, 6);
  clear.request.classes = 6;
  for (int& label : clear.request.labels) label = 2 * label + 1;
  EXPECT_GT(held_out_accuracy(clear), 0.95);
}

TEST_P(Fit, AClassMayHaveOneRowOrNone) {
  Cloud data = cloud({60, 8}, 4, 20);
  for (const std::vector<int>& rows : {std::vector{3}, {0, 1, 3}, {0, 1, 3, 5, 7, 9, 11}}) {
    data.request.rows = rows;
    data.request.labels.clear();
    for (const int row : rows) data.request.labels.push_back(row % 4);
    const LinearHead head = fit(data);
    const std::vector<int> guesses = head.guesses(data.table, device);
    for (const int row : rows) EXPECT_EQ(guesses[row], row % 4);
    EXPECT_THAT(guesses, testing::Each(testing::Ne(2)));
    EXPECT_THAT(head.logits(data.table, device).values, testing::Each(testing::FloatNear(0, 100)));
  }
}

TEST_P(Fit, ConstantFeaturesGiveTheClassesShares) {
  const LinearHead head = fit({{2, std::vector(8, 0.3F)}, {.labels = {0, 1, 1, 1}, .classes = 2}});
  EXPECT_THAT(head.weight, testing::Each(0));
  EXPECT_NEAR(head.bias[1] - head.bias[0], std::log(3), 0.01);
}

TEST_P(Fit, APollCanStopIt) {
  Cloud data = cloud({100, 10}, 3, 2);
  for (const int allowed : {0, 1, 7}) {
    int polls = 0;
    data.request.poll = [&] {
      ++polls;
      require(polls <= allowed, "interrupted");
    };
    EXPECT_THAT([&] { fit(data); }, fails_with("interrupted"));
    EXPECT_EQ(polls, allowed + 1);
  }
}

TEST_P(Fit, BadRequestsAreNamed) {
  const FeatureTable table{1, {1, 2}};
  const auto refuses = [&](const Cloud& data, const std::string& reason) {
    EXPECT_THAT([&] { fit(data); }, fails_with(reason));
  };
  refuses({table, {.labels = {0}, .classes = 2}}, "2 rows has 1 labels");
  refuses({table, {.labels = {0, 2}, .classes = 2}}, "the label 2");
  refuses({table, {.rows = {2}, .labels = {0}, .classes = 2}}, "no row 2");
  refuses({table, {.labels = {0, 1}, .weights = {1, -1}, .classes = 2}}, "the weight -1");
  refuses({table, {.labels = {0, 1}, .weights = {0, 0}, .classes = 2}}, "above zero");
  refuses({table, {.labels = {0, 1}, .classes = 2, .penalty = -1}}, "a penalty must be above zero");
  refuses({{1, {1, NAN}}, {.labels = {0, 1}, .classes = 2}}, "not all finite");
  refuses({}, "empty table");
}

TEST(Folds, EachHasItsShareOfEachClassAndOfAllRows) {
  std::mt19937 random(1);
  FitRequest request{.labels = std::vector<int>(103), .classes = 9};
  for (int& label : request.labels) label = std::binomial_distribution(8, 0.3)(random);
  const FitSample sample(request, 103);
  const std::vector<std::vector<int>> folds = sample.deal(5, 0);
  EXPECT_NE(folds, sample.deal(5, 1));
  std::array<std::array<int, 5>, 10> counts{};  // the last is of all classes
  std::vector<int> dealt;
  for (int fold = 0; fold < 5; ++fold) {
    for (const int row : folds[fold]) {
      ++counts[request.labels[row]][fold];
      ++counts.back()[fold];
      dealt.push_back(row);
    }
  }
  EXPECT_THAT(dealt, testing::UnorderedElementsAreArray(sample.rows));
  for (const auto& sizes : counts) EXPECT_LE(std::ranges::max(sizes) - std::ranges::min(sizes), 1);
}

TEST_P(Fit, FindsAFaintLabelBehindAStrongCueFromOneRowOfEachGroup) {
  constexpr int kKinds = 10;
  constexpr int kGroups = kKinds * kKinds;
  constexpr int kColumns = 64;
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> label_means(count_elements({kKinds, kColumns}));
  std::vector<float> cue_means(label_means.size());
  for (float& mean : label_means) mean = normal(random);
  for (float& mean : cue_means) mean = 8 * normal(random);
  FeatureTable table{.columns = kColumns};
  std::vector<int> labels;
  for (int row = 0; row < 10 * kGroups; ++row) {
    labels.push_back(row % kKinds);
    const int cue = row / kKinds % kKinds;
    for (int column = 0; column < kColumns; ++column) {
      table.values.push_back(label_means[labels.back() * kColumns + column] +
                             cue_means[cue * kColumns + column] * (1 + 0.3F * normal(random)));
    }
  }
  FitRequest request{.rows = std::vector<int>(kGroups),
                     .labels = {labels.begin(), labels.begin() + kGroups},
                     .classes = kKinds,
                     .groups = kGroups};
  std::iota(request.rows.begin(), request.rows.end(), 0);
  const LinearHead head = LinearFit(table, device)(request);
  EXPECT_DOUBLE_EQ(head.penalty, 1.0 / kGroups);
  EXPECT_GT(share_right(head.guesses(table, device), labels), 0.7);
}

}  // namespace
}  // namespace infoflow

#include "ifm/analysis/field_fit.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace infoflow {
namespace {

// A few labels give many ties, which go to the first of each list: that did best on validation data.
const std::vector kShares{0.9, 0.5, 1.0};
const std::vector kPenalties{0.1, 1.0, 0.01};

// The old set has little of the weight, so a sample of it does as well.
constexpr int kOldImages = 2000;
constexpr int kLeastOldImagesOfClass = 10;

// With many tiny groups, these did better on validation data than what cross-validation chose.
constexpr std::size_t kManyGroups = 10;
constexpr double kShareOfTinyGroups = 0.9;
constexpr double kPenaltyOfTinyGroups = 0.01;

bool are_tiny_groups(const std::vector<Example>& examples) {
  std::set<std::pair<int, int>> groups;
  for (const Example& example : examples) groups.emplace(example.label, example.cue);
  return groups.size() >= kManyGroups && examples.size() < LinearFit::kFolds * groups.size();
}

}  // namespace

FieldFit::FieldFit(const Embedded& field, int unseen, const Embedded& old, int classes, Device device,
                   const Watch& watch)
    : unseen_(unseen),
      classes_(classes),
      has_tiny_groups_(are_tiny_groups(field.examples)),
      device_(device),
      watch_(watch),
      examples_(field.examples),
      features_(field.features) {
  field_.resize(examples_.size());
  std::iota(field_.begin(), field_.end(), 0);
  const int count = static_cast<int>(old.examples.size());
  std::vector<int> room(classes, std::max(kOldImages / classes, kLeastOldImagesOfClass));
  for (int index = 0; index < count; ++index) {
    const int id = random_stream(0, "old images").permuted(index, count, 0);
    if (room[old.examples[id].label] == 0) continue;
    --room[old.examples[id].label];
    old_.push_back(features_.rows());
    examples_.push_back(old.examples[id]);
    std::ranges::copy(old.features.row(id), std::back_inserter(features_.values));
  }
  solver_ = std::make_unique<LinearFit>(features_, device);
}

std::vector<double> FieldFit::shares() const {
  if (old_.empty()) return {1};
  std::set<int> labels;
  for (const int row : field_) labels.insert(examples_[row].label);
  // Without the old images, a class that the field lacks would be forgotten.
  std::vector<double> shares = kShares;
  if (std::ssize(labels) < classes_) std::erase(shares, 1.0);
  return shares;
}

// Every class has the same weight, which its field images and its old ones share.
FitRequest FieldFit::request(const Rows& field, double field_share) const {
  const Rows none;
  const std::array sets{&field, field_share < 1 ? &old_ : &none};
  std::array counts{std::vector<int>(classes_), std::vector<int>(classes_)};
  for (const int set : {0, 1}) {
    for (const int row : *sets[set]) ++counts[set][examples_[row].label];
  }
  FitRequest request{.classes = classes_, .poll = watch_.poll};
  for (const int set : {0, 1}) {
    for (const int row : *sets[set]) {
      const int label = examples_[row].label;
      const double share = counts[1 - set][label] == 0 ? 1 : set == 0 ? field_share : 1 - field_share;
      request.rows.push_back(row);
      request.labels.push_back(label);
      request.weights.push_back(static_cast<float>(share / counts[set][label]));
    }
  }
  return request;
}

std::vector<std::pair<FieldFit::Rows, FieldFit::Rows>> FieldFit::folds(const Rows& field) const {
  Rows by_class;
  Rows seen;
  for (const int row : field) (row < unseen_ ? by_class : seen).push_back(row);
  std::ranges::stable_sort(by_class, {}, [&](int row) { return examples_[row].label; });
  const bool can_hold_out = field.size() > 1 || !old_.empty();
  std::vector folds(can_hold_out ? std::min<std::size_t>(LinearFit::kFolds, by_class.size()) : 0,
                    std::pair(Rows(), seen));
  for (std::size_t fold = 0; fold < folds.size(); ++fold) {
    for (std::size_t index = 0; index < by_class.size(); ++index) {
      (index % folds.size() == fold ? folds[fold].first : folds[fold].second).push_back(by_class[index]);
    }
  }
  return folds;
}

FeatureTable FieldFit::table_of(const Rows& rows) const {
  FeatureTable table{.columns = features_.columns};
  for (const int row : rows) std::ranges::copy(features_.row(row), std::back_inserter(table.values));
  return table;
}

FieldFit::Result FieldFit::choose(const Rows& field) const {
  if (has_tiny_groups_) {
    return {.head = {.penalty = kPenaltyOfTinyGroups}, .field_share = old_.empty() ? 1 : kShareOfTinyGroups};
  }
  int most_right = -1;
  Result best;
  for (const double share : shares()) {
    std::vector<int> right(kPenalties.size());
    for (const auto& [held_out, rest] : folds(field)) {
      const FitRequest without = request(rest, share);
      if (without.rows.empty()) continue;
      const std::vector<LinearHead> heads = solver_->path(without, kPenalties);
      for (std::size_t penalty = 0; penalty < heads.size(); ++penalty) {
        const std::vector<int> guesses = heads[penalty].guesses(table_of(held_out), device_);
        for (std::size_t index = 0; index < held_out.size(); ++index) {
          right[penalty] += guesses[index] == examples_[held_out[index]].label ? 1 : 0;
        }
      }
    }
    const auto winner = std::ranges::max_element(right);
    if (*winner <= most_right) continue;
    most_right = *winner;
    best = {.head = {.penalty = kPenalties[winner - right.begin()]}, .field_share = share};
  }
  return best;
}

FieldFit::Result FieldFit::fit(const Rows& field) const {
  Result best = choose(field);
  FitRequest whole = request(field, best.field_share);
  whole.penalty = best.head.penalty;
  best.head = (*solver_)(whole);
  return best;
}

FieldFit::Result FieldFit::fit() const { return fit(field_); }

std::vector<int> FieldFit::held_out_guesses() const {
  std::vector<int> guesses(unseen_);
  const auto all = folds(field_);
  for (std::size_t fold = 0; fold < all.size(); ++fold) {
    const auto& [held_out, rest] = all[fold];
    const std::vector<int> found = fit(rest).head.guesses(table_of(held_out), device_);
    for (std::size_t index = 0; index < held_out.size(); ++index) guesses[held_out[index]] = found[index];
    watch_.progress("Cross-validating", fold + 1, all.size());
  }
  return guesses;
}

}  // namespace infoflow

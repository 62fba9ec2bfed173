#include "ifm/analysis/scores.h"

#include <algorithm>

#include "ifm/analysis/inference.h"
#include "ifm/analysis/softmax.h"

namespace infoflow {
namespace {

using Statistic = Measure::Statistic;

// Its place among a pass's logits: 0, for the model's own, if no further head matches.
int head_index(const Network& network, const std::function<bool(const HeadInfo&)>& matches) {
  const auto found = std::ranges::find_if(network.heads(), matches, &Network::Head::info);
  return found == network.heads().end() ? 0 : 1 + static_cast<int>(found - network.heads().begin());
}

struct Counted {
  Tally tally;
  double loss = 0;
  std::vector<Outcome> outcomes;
};

Counted count(Inference& inference, const Split& split, const std::string& head) {
  const int own = head_index(inference.network(), [&](const HeadInfo& info) { return info.name == head; });
  const int second =
      head_index(inference.network(), [](const HeadInfo& info) { return info.reads == HeadInfo::Reads::shortcut; });
  const int images = inference.data().size(split.part);
  Counted counted{.tally = Tally(inference.data()), .outcomes = std::vector<Outcome>(images)};
  inference.for_each_batch(split, [&](const Inferred& rows) {
    for (int row = 0; row < std::ssize(rows.labels); ++row) {
      const std::span<const float> logits = rows.logits[own].row(row);
      const double normaliser = log_normaliser(logits);
      const int guess = likeliest(logits);
      const double confidence = std::exp(logits[guess] - normaliser);
      counted.loss += (normaliser - logits[rows.labels[row]]) / images;
      counted.tally.add(
          {.label = rows.labels[row], .cue = rows.cues[row]},
          {.guess = guess, .shortcut_guess = second > 0 ? likeliest(rows.logits[second].row(row)) : guess});
      counted.outcomes[rows.ids[row]] = {.label = rows.labels[row],
                                         .cue = rows.cues[row],
                                         .guess = guess,
                                         .confidence = std::isnan(confidence) ? 0 : confidence};
    }
  });
  return counted;
}

}  // namespace

double Scores::operator[](const std::string& name) const {
  const auto found = std::ranges::find(figures, name, &Figure::name);
  require(found != figures.end(), "the result has no figure '{}'", name);
  return found->value;
}

void Tally::add(const Example& example, const Guesses& guesses) {
  all_.add(guesses.guess == example.label);
  groups_[{example.label, example.cue}].add(guesses.guess == example.label);
  if (data_.schema().attributes.empty()) return;
  shortcut_.add(guesses.shortcut_guess == data_.schema().value_in(example.cue, 0));
}

// A class in which no image has all of its attributes is one group, so that the worst group cannot overlook it.
Tally::Groups Tally::known_groups() const {
  const Schema& schema = data_.schema();
  std::vector<bool> has_known_group(schema.classes());
  for (const auto& [group, count] : groups_) {
    if (schema.is_known(group.second)) has_known_group[group.first] = true;
  }
  Groups known = groups_;
  std::erase_if(known, [&](const auto& entry) {
    return !schema.is_known(entry.first.second) && has_known_group[entry.first.first];
  });
  return known;
}

// As Waterbirds' published average has it. NaN unless the run's own training images all fall into tested groups.
double Tally::as_in_training(const Groups& groups) const {
  if (!data_.info().is_own || data_.schema().attributes.empty()) return NAN;
  double total = 0;
  for (const Example& example : data_.examples({.part = Part::train})) {
    const auto group = groups.find({example.label, example.cue});
    if (group == groups.end() || !data_.schema().is_known(example.cue)) return NAN;
    total += group->second.value();
  }
  return total / data_.size(Part::train);
}

double Tally::value_of(const Measure& measure, const Groups& groups) const {
  if (measure.statistic == Statistic::accuracy) return (measure.of_shortcut ? shortcut_ : all_).value();
  if (measure.statistic == Statistic::as_in_training) return as_in_training(groups);
  double total = 0;
  double worst = NAN;
  for (const auto& [group, count] : groups) {
    total += count.value();
    worst = std::fmin(worst, count.value());
  }
  return measure.statistic == Statistic::worst_group ? worst : total / static_cast<double>(groups.size());
}

Scores Tally::scores() const {
  const Schema& schema = data_.schema();
  const Groups groups = known_groups();
  Scores scores{.ungrouped = all_.trials};
  for (const Measure& measure : data_.info().measures) {
    if (measure.aligned) continue;
    const double value = value_of(measure, groups);
    if (measure.statistic == Statistic::as_in_training && std::isnan(value)) continue;
    scores.figures.push_back({.name = measure.name, .value = value});
  }
  if (data_.info().groups_as_grid) {
    const int values = schema.attributes.empty() ? 1 : schema.attributes[0].count();
    scores.grid.assign(schema.classes(), std::vector<double>(values, NAN));
  }
  std::vector<bool> is_present(schema.classes());
  for (const auto& [group, count] : groups) {
    const auto [label, cue] = group;
    is_present[label] = true;
    scores.ungrouped -= count.trials;
    if (!scores.grid.empty()) {
      scores.grid[label][cue] = count.value();
      continue;
    }
    GroupScore score{.label = schema.label.values[label], .images = count.trials, .accuracy = count.value()};
    for (std::size_t index = 0; index < schema.attributes.size(); ++index) {
      const int value = schema.value_in(cue, index);
      score.attributes[schema.attributes[index].name] =
          value == kUnknown ? "NA" : schema.attributes[index].values[value];
    }
    scores.groups.push_back(score);
  }
  for (int label = 0; label < schema.classes(); ++label) {
    if (!is_present[label]) scores.absent_classes.push_back(schema.label.values[label]);
  }
  return scores;
}

Scores score(Inference& inference, Part part, const std::string& head) {
  Counted counted = count(inference, {.part = part}, head);
  Scores scores = counted.tally.scores();
  scores.loss = counted.loss;
  scores.outcomes = std::move(counted.outcomes);
  for (const Measure& measure : inference.data().info().measures) {
    if (!measure.aligned || part != Part::test) continue;
    scores.figures.push_back(
        {.name = measure.name, .value = count(inference, {.part = part, .aligned = true}, head).tally.accuracy()});
  }
  return scores;
}

std::vector<std::string> selecting_figures(const Dataset& data) {
  std::vector<std::string> names;
  for (const Measure& measure : data.info().measures) {
    const bool lacks_attribute = measure.of_shortcut && data.schema().attributes.empty();
    if (measure.can_select() && !lacks_attribute) names.push_back(measure.name);
  }
  return names;
}

}  // namespace infoflow

#include "ifm/analysis/audit/findings.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace infoflow::audit {
namespace {

// Enough images make any trace significant.
constexpr double kLeastShare = 0.01;
// A finding echoes a stronger one if, given that, it keeps less than this share of its information.
constexpr double kLeastOwnShare = 0.2;

// A scene is no less a shortcut for coming by degrees.
double rank_score(const Cue& cue, const Evidence& evidence, const Half& held_out) {
  return cue.kind.directness *
         (cue.kind.family == Family::scene ? evidence.information.share : clarity(cue.values, held_out));
}

// A value is usual for a class that has it at least half as often as its commonest, or far more often than others do.
std::vector<bool> usual_pairs(const Crosstab& counts) {
  const std::vector<double> sizes = counts.by_class();
  std::vector<double> mean_shares(counts.values());
  std::vector<double> commonest(counts.classes());
  const auto share = [&](int label, int value) { return counts.at(label, value) / std::max(sizes[label], 1.0); };
  for (int label = 0; label < counts.classes(); ++label) {
    for (int value = 0; value < counts.values(); ++value) {
      mean_shares[value] += share(label, value) / counts.classes();
      commonest[label] = std::max(commonest[label], share(label, value));
    }
  }
  std::vector<bool> usual;
  for (int label = 0; label < counts.classes(); ++label) {
    for (int value = 0; value < counts.values(); ++value) {
      usual.push_back(share(label, value) >= commonest[label] / 2 || share(label, value) > 1.5 * mean_shares[value]);
    }
  }
  return usual;
}

void count_images(Finding& finding, const std::vector<Item>& items) {
  const Values& values = finding.cue.values;
  for (std::size_t item = 0; item < items.size(); ++item) {
    if (items[item].part == Part::train) ++finding.counts.at(items[item].label, values.of_item[item]);
  }
  const std::vector<bool> usual = usual_pairs(finding.counts);
  for (int item = 0; item < std::ssize(items); ++item) {
    const bool agrees = usual[items[item].label * values.count() + values.of_item[item]];
    finding.agrees.push_back(agrees);
    finding.agreement[static_cast<int>(items[item].part)].add(agrees);
    if (!agrees && items[item].part == Part::train) finding.contradicting.push_back(item);
  }
  std::ranges::stable_sort(finding.contradicting, std::greater(), [&](int item) { return values.margins[item]; });
}

bool echoes(const Finding& weaker, const Finding& stronger, const Half& held_out) {
  const Values& own = weaker.cue.values;
  const Values& known = stronger.cue.values;
  std::vector<int> both(own.of_item.size());
  for (std::size_t item = 0; item < both.size(); ++item)
    both[item] = known.of_item[item] * own.count() + own.of_item[item];
  const double together = information_in(held_out, both, known.count() * own.count()).nats;
  return together - stronger.evidence.information.nats < kLeastOwnShare * weaker.evidence.information.nats;
}

}  // namespace

std::vector<Finding> find_shortcuts(std::vector<Cue> cues, const std::vector<Item>& items, const Halves& halves) {
  const double correction = std::log(cues.size());
  std::vector<Finding> candidates;
  for (Cue& cue : cues) {
    const Evidence evidence = weigh(cue.values, halves);
    const double log_p = correction - evidence.surprise;
    if (log_p > std::log(kFalseAlarms) || evidence.information.share < kLeastShare) continue;
    const double score = rank_score(cue, evidence, halves.held_out);
    const Crosstab counts(halves.fitted.classes, cue.values.count());
    candidates.push_back(
        {.cue = std::move(cue), .evidence = evidence, .rank_score = score, .log_p = log_p, .counts = counts});
  }
  std::ranges::stable_sort(candidates, std::greater(), &Finding::rank_score);

  std::vector<Finding> findings;
  std::set<std::string> names;  // a place is read in two ways, of which the better stays
  for (Finding& finding : candidates) {
    if (!names.insert(finding.cue.kind.name).second) continue;
    count_images(finding, items);
    for (int earlier = 0; earlier < std::ssize(findings) && !finding.echoes; ++earlier) {
      if (!findings[earlier].echoes && echoes(finding, findings[earlier], halves.held_out)) finding.echoes = earlier;
    }
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace infoflow::audit

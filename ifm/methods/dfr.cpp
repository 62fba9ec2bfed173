// Deep feature reweighting (Kirichenko, Izmailov and Wilson, 2023): the head is fitted again, so that every group
// counts alike. It needs some training or validation images whose attributes are known.
#include <algorithm>
#include <cmath>

#include "ifm/methods/balance.h"
#include "ifm/methods/refit.h"

namespace infoflow {
namespace {

constexpr double kCuePenalty = 0.1;
constexpr double kSlack = 0.01;

const Setting<bool> kKnownOnly(
    {.name = "known-only",
     .help = "Fit only the images whose attributes are known, as published, and do not guess the others'",
     .fallback = "false",
     .why_idle = [](const Settings& settings) {
       return settings[kFreeze] == "all" ? "" : "the backbone is not frozen";
     }});
const SettingGroup kDfrSettings{.title = "Deep feature reweighting", .settings = {&kKnownOnly}};

struct Pool {
  FeatureTable features, evidence;  // the second has the scene too, and shows the cue best
  std::vector<int> labels, cues;
  std::vector<int> known;  // rows

  void add(const Embedded& part, const Schema& schema, bool with_unknown) {
    features.columns = part.features.columns;
    evidence.columns = part.features.columns + part.scenes.columns;
    for (int id = 0; id < part.features.rows(); ++id) {
      const Example& example = part.examples[id];
      if (schema.is_known(example.cue)) {
        known.push_back(features.rows());
      } else if (!with_unknown) {
        continue;
      }
      labels.push_back(example.label);
      cues.push_back(example.cue);
      std::ranges::copy(part.features.row(id), std::back_inserter(features.values));
      std::ranges::copy(part.features.row(id), std::back_inserter(evidence.values));
      std::ranges::copy(part.scenes.row(id), std::back_inserter(evidence.values));
    }
  }
};

// Each row's log-probabilities of the classes, given its cue. Every group is counted one image larger than it is.
FeatureTable class_odds_by_cue(const Pool& pool, int classes) {
  std::map<int, std::vector<double>> counts;
  for (std::size_t row = 0; row < pool.cues.size(); ++row) {
    ++counts.try_emplace(pool.cues[row], classes, 1.0).first->second[pool.labels[row]];
  }
  // The classes have equal weights in the fit, so their sizes are divided out.
  std::vector sizes(classes, static_cast<double>(counts.size()));
  for (const int label : pool.labels) ++sizes[label];
  FeatureTable odds{.columns = classes};
  for (const int cue : pool.cues) {
    for (int label = 0; label < classes; ++label) {
      odds.values.push_back(static_cast<float>(std::log(counts.at(cue)[label] / sizes[label])));
    }
  }
  return odds;
}

class Dfr final : public Refitting {
 public:
  explicit Dfr(const MethodContext& context) : Refitting(context) {
    require<UsageError>(!data_.schema().attributes.empty() && known_in(Part::train) + known_in(Part::validation) >= 2,
                        "--method dfr needs training or validation images whose attributes are known: add a column to "
                        "the manifest, or try --method scenes");
  }

 private:
  std::ptrdiff_t known_in(Part part) const {
    return std::ranges::count_if(data_.examples({.part = part}),
                                 [&](const Example& example) { return data_.schema().is_known(example.cue); });
  }

  void guess_unknown_cues(Pool& pool, const PhaseContext& context) const {
    if (pool.known.size() == pool.cues.size()) return;
    FitRequest request{
        .rows = pool.known, .classes = data_.schema().cues(), .penalty = kCuePenalty, .poll = context.watch.poll};
    std::vector<int> classes;
    for (const int row : pool.known) {
      request.labels.push_back(pool.cues[row]);
      classes.push_back(pool.labels[row]);
    }
    // Otherwise the class would stand in for the cue.
    request.weights = balancing_weights(request.labels, classes);
    const Device device = network_.target().device;
    const std::vector<int> guesses = LinearFit(pool.evidence, device)(request).guesses(pool.evidence, device);
    for (std::size_t row = 0; row < guesses.size(); ++row) {
      if (!data_.schema().is_known(pool.cues[row])) pool.cues[row] = guesses[row];
    }
  }

  LinearHead robust_head(const Embedded& training, const PhaseContext& context) const override {
    const bool is_frozen = network_.has_fixed_backbone();
    const bool guesses = is_frozen && !settings_[kKnownOnly];
    const std::ptrdiff_t validating = known_in(Part::validation);
    Pool pool;
    // A backbone that has trained on an image gives it features that no new image has.
    if (is_frozen || validating < 2) pool.add(training, data_.schema(), guesses);
    if (validating > 0) pool.add(context.inference.embed({.part = Part::validation}), data_.schema(), false);
    guess_unknown_cues(pool, context);

    FitRequest request = fit_request(settings_, context);
    request.labels = pool.labels;
    const std::vector<float> by_group = balancing_weights(pool.labels, pool.cues);
    // Offsets have the same aim as weights, but do not rest the head on a few heavy images.
    request.weights = guesses ? balancing_weights(pool.labels, std::vector<int>(pool.labels.size())) : by_group;
    if (guesses) request.offsets = class_odds_by_cue(pool, request.classes);
    const LinearFit fit(pool.features, network_.target().device);
    const Trial trial = cross_validate(
        fit, request, {.penalties = {0.6, 0.2, 0.06, 0.02, 0.002}, .weights = by_group, .slack = kSlack});
    context.watch.say(
        fmt::format("Fitted the head to {} images, of which {} have known attributes, with a penalty of {:.3g}",
                    pool.labels.size(), pool.known.size(), trial.penalty));
    if (validating > 0) {
      context.watch.say(
          fmt::format("{} of them are validation images, so only the test figures are held out", validating));
    }
    return fit_levelled(fit, request, trial);
  }
};

}  // namespace

extern const MethodEntry kDfr{.name = "dfr",
                              .summary = "Refits the head so that all groups count alike, from a few known attributes",
                              .backbone = MethodEntry::Backbone::refits,
                              .settings = {&kSolverSettings, &kDfrSettings},
                              .heads = {Refitting::plain_head()},
                              .make = construct<Dfr>};

}  // namespace infoflow

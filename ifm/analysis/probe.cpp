#include "ifm/analysis/probe.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "ifm/analysis/inference.h"
#include "ifm/analysis/linear_fit.h"

namespace infoflow {
namespace {

constexpr int kMostImages = 10'000;       // of each part
constexpr int kMostValues = 250'000'000;  // of one part's features
constexpr int kDraws = 5;                 // of the labelled images, for budgets up to the next
constexpr int kLargestRedrawnBudget = 300;

// A random order in which every beginning is as even over the groups, and then over the labels, as it can be.
std::vector<int> balanced_order(const Inferred& rows, int draw) {
  struct Rank {
    int round = 0;  // how many of its group came before
    int place = 0;  // of its group among its label's

    auto operator<=>(const Rank&) const = default;
  };
  const int count = static_cast<int>(rows.labels.size());
  std::map<std::pair<int, int>, Rank> next_of_group;
  std::map<int, int> groups_of_label;
  std::vector<int> order(count);
  std::vector<Rank> ranks(count);
  for (int index = 0; index < count; ++index) {
    const int row = order[index] = random_stream(draw, "probe").permuted(index, count, 0);
    Rank& next = next_of_group[{rows.labels[row], rows.cues[row]}];
    if (next.round == 0) next.place = groups_of_label[rows.labels[row]]++;
    ranks[row] = next;
    ++next.round;
  }
  std::ranges::stable_sort(order, {}, [&](int row) { return ranks[row]; });
  return order;
}

std::vector<int> chosen_layers(const Model& model, const ProbeOptions& options) {
  const Names names = model.tap_names();
  std::set<int> chosen;
  for (const std::string& name : options.layers.empty() ? names : options.layers) {
    const auto found = std::ranges::find(names, name);
    require<UsageError>(found != names.end(), "the model has no layer '{}': it has {}", name, fmt::join(names, ", "));
    chosen.insert(static_cast<int>(found - names.begin()));
  }
  if (options.repair_budget > 0) {
    require<UsageError>(model.head() != nullptr, "this model has no linear head to refit");
    chosen.insert(static_cast<int>(names.size()) - 1);
  }
  return {chosen.begin(), chosen.end()};
}

// What heads are fitted for: the label, or one attribute on the images that have it.
class Task {
 public:
  // A negative `attribute` stands for the label.
  Task(const Schema& schema, int attribute, const Inferred& validation, const Inferred& test)
      : kind_(attribute < 0 ? schema.label : schema.attributes[attribute]),
        validation_(values_in(validation, schema, attribute)),
        test_(values_in(test, schema, attribute)) {
    std::set<std::pair<int, int>> groups;
    for (std::size_t row = 0; row < validation_.size(); ++row) {
      if (validation_[row] != kUnknown) groups.emplace(validation.labels[row], validation.cues[row]);
    }
    groups_ = static_cast<int>(groups.size());
    for (int draw = 0; draw < kDraws; ++draw) {
      std::vector<int>& order = orders_.emplace_back(balanced_order(validation, draw));
      std::erase_if(order, [&](int row) { return validation_[row] == kUnknown; });
    }
  }

  const std::string& name() const { return kind_.name; }
  int labelled() const { return static_cast<int>(orders_[0].size()); }
  int tested() const { return static_cast<int>(std::ssize(test_) - std::ranges::count(test_, kUnknown)); }

  LinearHead fit(const LinearFit& layer, int budget, int draw, const Watch& watch) const {
    FitRequest request{.rows = {orders_[draw].begin(), orders_[draw].begin() + std::min(budget, labelled())},
                       .classes = kind_.count(),
                       .groups = groups_,
                       .poll = watch.poll};
    for (const int row : request.rows) request.labels.push_back(validation_[row]);
    return layer(request);
  }

  double accuracy(const std::vector<int>& guesses) const {
    return std::inner_product(guesses.begin(), guesses.end(), test_.begin(), 0.0, std::plus{}, std::equal_to{}) /
           tested();
  }

 private:
  static std::vector<int> values_in(const Inferred& rows, const Schema& schema, int attribute) {
    if (attribute < 0) return rows.labels;
    std::vector<int> values = rows.cues;
    for (int& value : values) value = schema.value_in(value, attribute);
    return values;
  }

  Attribute kind_;
  std::vector<int> validation_, test_;  // each row's value
  std::vector<std::vector<int>> orders_;
  int groups_ = 0;
};

std::vector<std::pair<int, double>> accuracy_by_budget(const Task& task, const LinearFit& layer,
                                                       const FeatureTable& test, const ProbeOptions& options,
                                                       Device device, const Watch& watch) {
  std::set<int> budgets;
  for (const int budget : options.budgets) budgets.insert(std::min(budget, task.labelled()));
  std::vector<std::pair<int, double>> points;
  for (const int budget : budgets) {
    const int draws = budget <= kLargestRedrawnBudget && budget < task.labelled() ? kDraws : 1;
    double total = 0;
    for (int draw = 0; draw < draws; ++draw)
      total += task.accuracy(task.fit(layer, budget, draw, watch).guesses(test, device));
    points.emplace_back(budget, total / draws);
  }
  return points;
}

}  // namespace

ProbeResult probe(const StoredRun& run, const Dataset& data, const ProbeOptions& options, const Watch& watch) {
  require(data.size(Part::validation) > 0 && data.size(Part::test) > 0,
          "a probe needs validation and test images, and {} lacks them", data.info().description);
  const StoredWeights weights = run.read(options.weights);
  const Network network = run.network(weights, data.schema());
  const Device device = run.target().device;
  const std::vector<int> taps = chosen_layers(network.model(), options);
  Inference inference(network, data, run.settings(), watch);
  const Inferred validation = inference.taps({.part = Part::validation}, taps, kMostImages, kMostValues);
  const Inferred test = inference.taps({.part = Part::test}, taps, kMostImages, kMostValues);

  ProbeResult result{.weights = options.weights, .step = weights.step};
  std::vector<Task> tasks;
  for (int attribute = -1; attribute < std::ssize(data.schema().attributes); ++attribute) {
    Task task(data.schema(), attribute, validation, test);
    if (task.labelled() == 0 || task.tested() == 0) continue;
    result.attributes.push_back({.name = task.name()});
    tasks.push_back(std::move(task));
  }
  for (std::size_t layer = 0; layer < taps.size(); ++layer) {
    const LinearFit fit(validation.taps[layer], device);
    for (std::size_t task = 0; task < tasks.size(); ++task) {
      result.attributes[task].layers.push_back(
          {.name = network.model().taps()[taps[layer]].name,
           .points = accuracy_by_budget(tasks[task], fit, test.taps[layer], options, device, watch)});
    }
    watch.progress("Fitting heads", layer + 1, taps.size());
  }
  if (options.repair_budget > 0) {
    network.set_head(tasks[0].fit(LinearFit(validation.taps.back(), device), options.repair_budget, 0, watch));
    write_weights(run.folder(), kRepairedWeights, run.heads(),
                  {.tensors = export_tensors(network.weights()), .step = weights.step});
  }
  return result;
}

}  // namespace infoflow

#include "ifm/probe.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "ifm/analysis/linear_fit.h"

namespace infoflow {
namespace {

constexpr int kMostImages = 10'000;       // of each part
constexpr int kMostFeatures = 1024;       // of a pooled map, unless it has more channels
constexpr int kMostValues = 250'000'000;  // of one part's features
constexpr int kDraws = 5;                 // of the labelled images, for budgets up to the next
constexpr int kLargestRedrawnBudget = 300;

// Averages a map over a coarse grid that covers it.
Tensor pooled(const Tensor& map) {
  const int side = map.extent(1);
  const int stride = ceil_div(side, std::max(1, static_cast<int>(std::sqrt(kMostFeatures / map.extent(3)))));
  const int window = side - (side / stride - 1) * stride;
  return window == 1 ? map : average_pool2d(map, {window, window, stride});
}

struct Features {
  std::vector<FeatureTable> layers;
  std::vector<int> labels, cues;

  Features(const OpenRun& run, Part part, const std::vector<int>& taps) : layers(taps.size()) {
    const Model& model = run.learner.model();
    const int batch_size = inference_batch(run.target.device, run.data->schema().input.size, run.data->size(part));
    const std::unique_ptr<Loader> loader = run.data->fixed_loader({part}, batch_size);
    const StepCounter cursor(run.target.device);
    Batch batch;
    std::vector<Tensor> maps;
    Program program(run.target.device, [&] {
      const NoGradient no_gradient;
      batch = loader->batch(cursor);
      const ModelOutput output = model.forward(batch.images, {});
      for (const int tap : taps) {
        const bool feeds_head = tap + 1 == std::ssize(output.taps) && output.features;
        maps.push_back((feeds_head ? output.features : pooled(output.taps[tap])).reshape({batch_size, -1}));
      }
      cursor.advance();
    });
    int width = 0;
    for (const Tensor& map : maps) width += map.extent(1);
    const int count = std::min({run.data->size(part), kMostImages, kMostValues / width});
    for (int step = 0; step * batch_size < count; ++step) {
      loader->stage(step);
      program.run();
      const int fresh = std::min(batch_size, count - step * batch_size);
      const auto append = [&](auto& to, const auto& from, int columns) {
        to.reserve(static_cast<std::size_t>(count) * columns);
        to.insert(to.end(), from.begin(), from.begin() + fresh * columns);
      };
      append(labels, batch.labels.to_ints(), 1);
      append(cues, batch.cues.to_ints(), 1);
      for (std::size_t layer = 0; layer < layers.size(); ++layer) {
        append(layers[layer].values, maps[layer].to_floats(), layers[layer].columns = maps[layer].extent(1));
      }
    }
  }

  // Attribute 0 is the label.
  int value(const Schema& schema, std::size_t attribute, int row) const {
    return attribute == 0 ? labels[row] : schema.value_in(cues[row], attribute - 1);
  }

  // A random order in which every beginning is as even over the groups, and then over the labels, as it can be.
  std::vector<int> balanced_order(int draw) const {
    const int count = static_cast<int>(labels.size());
    std::map<std::pair<int, int>, std::pair<int, int>> groups;  // images so far, and place among its label's groups
    std::map<int, int> groups_of_label;
    std::vector<std::pair<std::pair<int, int>, int>> keyed;
    for (int index = 0; index < count; ++index) {
      const int row = random_stream(draw, "probe").permuted(index, count, 0);
      auto& [seen, place] = groups[{labels[row], cues[row]}];
      if (seen == 0) place = groups_of_label[labels[row]]++;
      keyed.push_back({{seen++, place}, row});
    }
    std::ranges::stable_sort(keyed, {}, [](const auto& entry) { return entry.first; });
    std::vector<int> order(count);
    std::ranges::transform(keyed, order.begin(), [](const auto& entry) { return entry.second; });
    return order;
  }
};

std::vector<int> chosen_layers(const Model& model, const ProbeOptions& options) {
  const std::vector<std::string> names = model.tap_names();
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

class Prober {
 public:
  Prober(const OpenRun& run, const std::vector<int>& taps)
      : schema_(run.data->schema()),
        device_(run.target.device),
        validation_(run, Part::validation, taps),
        test_(run, Part::test, taps) {
    for (int draw = 0; draw < kDraws; ++draw) orders_.push_back(validation_.balanced_order(draw));
  }

  int labelled() const { return static_cast<int>(validation_.labels.size()); }
  void choose_layer(std::size_t layer) {
    fit_ = std::make_unique<LinearFit>(validation_.layers[layer], device_);
    const FeatureTable& table = test_.layers[layer];
    test_features_ = Tensor::from(table.values, {table.rows(), table.columns}, device_);
  }

  LinearHead fit(std::size_t attribute, int budget, int draw) const {
    const std::vector<int> rows(orders_[draw].begin(), orders_[draw].begin() + budget);
    std::vector<int> values(budget);
    std::ranges::transform(rows, values.begin(), [&](int row) { return validation_.value(schema_, attribute, row); });
    return (*fit_)({.rows = rows,
                    .labels = values,
                    .classes = attribute == 0 ? schema_.classes() : schema_.attributes[attribute - 1].count()});
  }

  double accuracy(std::size_t attribute, int budget) const {
    const int draws = budget <= kLargestRedrawnBudget && budget < labelled() ? kDraws : 1;
    double right = 0;
    for (int draw = 0; draw < draws; ++draw) {
      const auto [weight, bias, penalty] = fit(attribute, budget, draw);
      const int classes = static_cast<int>(bias.size());
      const std::vector<int> guesses =
          argmax(linear(test_features_, Tensor::from(weight, {classes, test_features_.extent(1)}, device_),
                        Tensor::from(bias, {classes}, device_)))
              .to_ints();
      for (int row = 0; row < std::ssize(guesses); ++row) {
        right += guesses[row] == test_.value(schema_, attribute, row) ? 1 : 0;
      }
    }
    return right / draws / test_features_.extent(0);
  }

 private:
  const Schema& schema_;
  Device device_;
  Features validation_, test_;
  std::vector<std::vector<int>> orders_;
  std::unique_ptr<LinearFit> fit_;
  Tensor test_features_;
};

}  // namespace

ProbeResult probe(const OpenRun& run, const ProbeOptions& options) {
  const Model& model = run.learner.model();
  const Schema& schema = run.data->schema();
  const std::vector<int> taps = chosen_layers(model, options);
  ProbeResult result{options.weights,
                     load_weights(run.learner.weights(), run.folder, options.weights)
                         .value_or(run.checkpoint.step_of(options.weights)),
                     {{schema.label.name}}};
  for (const Attribute& attribute : schema.attributes) result.attributes.push_back({attribute.name});
  Prober prober(run, taps);
  std::set<int> budgets;
  for (const int budget : options.budgets) budgets.insert(std::min(budget, prober.labelled()));
  for (std::size_t layer = 0; layer < taps.size(); ++layer) {
    prober.choose_layer(layer);
    for (std::size_t attribute = 0; attribute < result.attributes.size(); ++attribute) {
      Curve& curve = result.attributes[attribute].layers.emplace_back(Curve{model.taps()[taps[layer]].name});
      for (const int budget : budgets) curve.points.emplace_back(budget, prober.accuracy(attribute, budget));
    }
  }
  if (options.repair_budget > 0) {
    const LinearHead head = prober.fit(0, std::min(options.repair_budget, prober.labelled()), 0);
    model.head()->weight.assign(head.weight);
    model.head()->bias.assign(head.bias);
    write_weights(run.folder, kRepairedWeights, export_tensors(run.learner.weights()), result.step);
  }
  return result;
}

Json ProbeResult::to_json() const {
  Json json{{"format", kRunFormat}, {"weights", weights}, {"step", step}};
  for (const auto& [name, layers] : attributes) {
    for (const Curve& layer : layers) {
      for (const auto& [labels, accuracy] : layer.points) {
        json["rows"].push_back(
            {{"attribute", name}, {"layer", layer.name}, {"labels", labels}, {"accuracy", accuracy}});
      }
    }
  }
  return json;
}

ProbeResult ProbeResult::read(const Path& folder) {
  ProbeResult result;
  read_json(folder / kProbeFile, "run ifm probe to write it again", [&](const Json& json) {
    result = {json.at("weights"), json.at("step")};
    const auto last_named = [](auto& list, const std::string& name) -> auto& {
      if (list.empty() || list.back().name != name) list.push_back({name});
      return list.back();
    };
    for (const Json& row : json.at("rows")) {
      last_named(last_named(result.attributes, row.at("attribute")).layers, row.at("layer"))
          .points.emplace_back(row.at("labels"), row.at("accuracy"));
    }
  });
  return result;
}

}  // namespace infoflow

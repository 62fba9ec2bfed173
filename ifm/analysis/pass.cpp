#include "ifm/analysis/pass.h"

#include <algorithm>
#include <cmath>

#include "engine/scope.h"

namespace infoflow {
namespace {

constexpr int kMostFeatures = 1024;  // of a pooled map, unless it has more channels

// Averages a map over a coarse grid that covers it.
Tensor pooled(const Tensor& map) {
  const int side = map.extent(1);
  const int stride = ceil_div(side, std::max(1, static_cast<int>(std::sqrt(kMostFeatures / map.extent(3)))));
  const int window = side - (side / stride - 1) * stride;
  return window == 1 ? map : average_pool2d(map, {.height = window, .width = window, .stride = stride});
}

int columns_of(const Tensor& rows) { return rows ? rows.count() / rows.extent(0) : 0; }

FeatureTable first_rows(const Tensor& tensor, int rows) {
  if (!tensor) return {};
  FeatureTable table{.columns = columns_of(tensor), .values = tensor.to_floats()};
  table.values.resize(static_cast<std::size_t>(rows) * table.columns);
  return table;
}

std::vector<int> first_values(const Tensor& tensor, int count) {
  if (!tensor) return {};
  std::vector<int> values = tensor.to_ints();
  values.resize(count);
  return values;
}

template <class Value>
void extend(std::vector<Value>& values, const std::vector<Value>& more) {
  values.insert(values.end(), more.begin(), more.end());
}

void extend(FeatureTable& table, const FeatureTable& more) {
  table.columns = more.columns;
  extend(table.values, more.values);
}

void extend(std::vector<FeatureTable>& tables, const std::vector<FeatureTable>& more) {
  tables.resize(more.size());
  for (std::size_t index = 0; index < more.size(); ++index) extend(tables[index], more[index]);
}

}  // namespace

void Inferred::append(const Inferred& more) {
  extend(ids, more.ids);
  extend(labels, more.labels);
  extend(cues, more.cues);
  extend(logits, more.logits);
  extend(features, more.features);
  extend(scenes, more.scenes);
  extend(taps, more.taps);
}

// A CPU's batch stays in its caches, and a GPU's fills it.
int inference_batch(Device device, int side, int images) {
  const int most = device.is_cuda() ? std::min(500, 6'500'000 / (side * side)) : std::min(100, 410'000 / (side * side));
  return ceil_div(images, ceil_div(images, std::max(most, 1)));
}

Pass::Pass(const Network& network, std::unique_ptr<Loader> loader, const Options& options)
    : examples_(options.examples),
      batch_(options.batch),
      loader_(std::move(loader)),
      cursor_(network.target().device),
      program_(
          network.target().device, [&] { record(network, options.wanted); }, options.use_graph) {}

void Pass::record(const Network& network, const Wanted& wanted) {
  const NoGradient no_gradient;
  const Scope scope("infer");
  const Batch batch = loader_->batch(cursor_);
  const ModelOutput output = network.forward(batch);
  ids_ = batch.ids;
  labels_ = batch.labels;
  cues_ = batch.cues;
  logits_ = {output.logits};
  for (const Network::Head& head : network.heads()) logits_.push_back((*head.layer)(output.features));
  if (wanted.features) {
    features_ = output.features;
    scenes_ = output.scene;
  }
  for (const int tap : wanted.taps) {
    const bool feeds_head = tap + 1 == std::ssize(network.model().taps()) && output.features;
    taps_.push_back(feeds_head ? output.features : pooled(output.taps[tap]));
  }
}

int Pass::width() const {
  int columns = columns_of(features_) + columns_of(scenes_);
  for (const Tensor& tap : taps_) columns += columns_of(tap);
  return columns;
}

Inferred Pass::run(int batch) {
  cursor_.set(batch);
  loader_->stage(batch);
  program_.run();
  const int rows = std::min(batch_, examples_ - batch * batch_);
  Inferred result{.ids = first_values(ids_, rows),
                  .labels = first_values(labels_, rows),
                  .cues = first_values(cues_, rows),
                  .features = first_rows(features_, rows),
                  .scenes = first_rows(scenes_, rows)};
  for (const Tensor& logits : logits_) result.logits.push_back(first_rows(logits, rows));
  for (const Tensor& tap : taps_) result.taps.push_back(first_rows(tap, rows));
  return result;
}

}  // namespace infoflow

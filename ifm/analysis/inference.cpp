#include "ifm/analysis/inference.h"

#include <algorithm>

#include "ifm/analysis/feature_cache.h"
#include "ifm/column.h"
#include "ifm/settings/machine.h"

namespace infoflow {
namespace {

constexpr int kMostInFeatureBatch = 500;

class FeatureLoader final : public Loader {
 public:
  FeatureLoader(const Embedded& rows, const Stream& stream, Device device)
      : stream_(stream),
        features_(Tensor::from(rows.features.values, {rows.features.rows(), rows.features.columns}, device)),
        labels_(Tensor::from(rows.labels(), {rows.features.rows()}, device)),
        cues_(Tensor::from(column_of(rows.examples, &Example::cue), {rows.features.rows()}, device)) {}

  Batch batch(const StepCounter& counter) const override {
    const Tensor ids = example_ids(stream_.order, counter.tensor(), stream_.batch);
    return {
        .features = look_up(features_, ids), .ids = ids, .labels = look_up(labels_, ids), .cues = look_up(cues_, ids)};
  }

 private:
  Stream stream_;
  Tensor features_, labels_, cues_;
};

// Recording runs no kernel, and shows the shapes.
int scene_columns(const Network& network, int side) {
  int columns = 0;
  const Program shapes_only(network.target().device, [&] {
    const NoGradient no_gradient;
    const Tensor image = Tensor::empty({1, side, side, 3}, network.target().dtype, network.target().device);
    columns = network.forward({.images = image}).scene.count();
  });
  return columns;
}

FeatureTable blank_table(int rows, int columns) {
  return {.columns = columns, .values = std::vector<float>(static_cast<std::size_t>(rows) * columns)};
}

// `values` has the features, and then the scene's.
void set_row(Embedded& to, int id, std::span<const float> values) {
  for (FeatureTable* table : {&to.features, &to.scenes}) {
    std::ranges::copy(values.first(table->columns), table->values.begin() + std::int64_t{id} * table->columns);
    values = values.subspan(table->columns);
  }
}

const char* name_of(Part part) { return std::array{"training", "validation", "test"}[static_cast<int>(part)]; }

}  // namespace

std::vector<int> Embedded::labels() const { return column_of(examples, &Example::label); }

int Inference::batch_for(const Split& split) const {
  return inference_batch(network_.target().device, data_.schema().input.size, data_.size(split.part));
}

std::unique_ptr<Loader> Inference::loader(const Stream& stream) {
  const bool redraws = stream.training && (data_.info().redraws || stream.augmentation.changes_images());
  if (!network_.has_fixed_backbone() || redraws) return data_.loader(stream);
  return std::make_unique<FeatureLoader>(embed(stream.split), stream, network_.target().device);
}

void Inference::for_each_batch(const Split& split, const std::function<void(const Inferred&)>& use) {
  const int count = data_.size(split.part);
  if (count == 0) return;
  std::unique_ptr<Pass>& pass = passes_[split];
  if (!pass) {
    const int batch = network_.has_fixed_backbone() ? std::min(count, kMostInFeatureBatch) : batch_for(split);
    pass = std::make_unique<Pass>(network_, loader(data_.fixed_stream(split, batch)),
                                  Pass::Options{.examples = count, .batch = batch});
  }
  for (int batch = 0; batch < pass->batches(); ++batch) {
    watch_.poll();
    use(pass->run(batch));
  }
}

Inferred Inference::taps(const Split& split, const std::vector<int>& taps, int most_examples, int most_values) {
  const int batch = batch_for(split);
  const Stream stream = data_.fixed_stream(split, batch);
  const bool only_features = taps == std::vector{static_cast<int>(network_.model().taps().size()) - 1};
  Pass pass(network_, only_features ? loader(stream) : data_.loader(stream),
            {.examples = std::min(data_.size(split.part), most_examples), .batch = batch, .wanted = {.taps = taps}});
  Inferred all;
  const int batches = std::clamp(most_values / pass.width() / batch, 1, pass.batches());
  for (int index = 0; index < batches; ++index) {
    watch_.poll();
    Inferred rows = pass.run(index);
    rows.logits.clear();
    all.append(rows);
    watch_.progress(fmt::format("Layers of the {} images", name_of(split.part)), index + 1, batches);
  }
  return all;
}

const Embedded& Inference::embed(const Split& split) {
  if (!network_.has_fixed_backbone() || !embedded_.contains(split)) embedded_[split] = compute(split);
  return embedded_.at(split);
}

Embedded Inference::compute(const Split& split) {
  const int count = data_.size(split.part);
  const Preprocessing& input = data_.schema().input;
  Embedded result{.examples = data_.examples(split),
                  .features = blank_table(count, count_elements(network_.head().inputs())),
                  .scenes = blank_table(count, scene_columns(network_, input.size))};
  const int columns = result.features.columns + result.scenes.columns;
  std::optional<FeatureCache> cache;
  if (network_.has_fixed_backbone()) {
    if (!key_) key_ = backbone_key(network_, settings_, input);
    cache.emplace(settings_[kCache], *key_, columns);
  }

  // Always the same size, so that an image's features do not depend on the set that it is in.
  const int batch = inference_batch(network_.target().device, input.size, kMaxElements / 2);
  const Stream stream = data_.fixed_stream(split, batch);
  std::vector<bool> is_cached(count);
  std::vector<int> batches_to_run;
  std::vector<float> values(columns);
  for (int place = 0; place < count; ++place) {
    const int id = stream.order.at(0, place).example;
    is_cached[id] = cache && cache->read(result.examples[id].identity.pixels, values);
    if (is_cached[id]) {
      set_row(result, id, values);
    } else if (batches_to_run.empty() || batches_to_run.back() != place / batch) {
      batches_to_run.push_back(place / batch);
    }
  }
  if (batches_to_run.empty()) return result;

  Pass pass(network_, data_.loader(stream),
            {.examples = count, .batch = batch, .wanted = {.features = true}, .use_graph = settings_[kGraph]});
  for (std::size_t done = 0; done < batches_to_run.size(); ++done) {
    watch_.poll();
    const Inferred rows = pass.run(batches_to_run[done]);
    std::vector<std::uint64_t> fresh;
    values.clear();
    for (int row = 0; row < std::ssize(rows.ids); ++row) {
      const int id = rows.ids[row];
      if (is_cached[id]) continue;
      for (const FeatureTable* table : {&rows.features, &rows.scenes}) {
        std::ranges::copy(table->row(row), std::back_inserter(values));
      }
      set_row(result, id, std::span(values).last(columns));
      fresh.push_back(result.examples[id].identity.pixels);
    }
    if (cache) cache->add(fresh, values);
    watch_.progress(fmt::format("Features of the {} images", name_of(split.part)), done + 1, batches_to_run.size());
  }
  return result;
}

}  // namespace infoflow

#include "ifm/analysis/predictor.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ifm/analysis/softmax.h"
#include "ifm/data/files/parallel.h"
#include "ifm/methods/method.h"
#include "ifm/settings/machine.h"

namespace infoflow {
namespace {

Names methods_with_head(const std::string& head) {
  Names names;
  for (const MethodEntry* method : all_methods()) {
    if (std::ranges::count(method->heads, head, &HeadInfo::name) > 0) names.push_back(method->name);
  }
  return names;
}

Image fitted_square(const Image& image, const Preprocessing& input) {
  return input.fit == Preprocessing::Fit::centre ? central_square(image, input.resize)
                                                 : stretched_square(image, input.resize);
}

}  // namespace

Predictor::Predictor(const StoredRun& run, const PredictOptions& options)
    : top_(options.top), use_graph_(run.settings()[kGraph]), schema_(run.schema()) {
  WeightsName chosen =
      WeightsName::parse(options.weights.empty() ? run.default_weights() : options.weights, run.heads());
  if (!options.head.empty()) chosen.head = options.head;
  name_ = chosen.weights;
  if (!chosen.head.empty()) {
    const auto head = std::ranges::find(run.heads(), chosen.head, &HeadInfo::name);
    require<UsageError>(head != run.heads().end(), "{} has no {} head: only --method {} trains one",
                        run.folder().string(), chosen.head, fmt::join(methods_with_head(chosen.head), " or "));
    head_ = 1 + (head - run.heads().begin());
    name_ += head->suffix();
  }
  const StoredWeights weights = run.read(chosen.weights);
  step_ = weights.step;
  network_ = std::make_unique<Network>(run.network(weights, schema_));
}

int Predictor::embedding_size() const { return (recorded_.pass ? recorded_ : recorded_for(1)).pass->width(); }

std::vector<std::string> Predictor::predict(const std::vector<Path>& files, const Found& found) const {
  return run(
      static_cast<int>(files.size()), [&](int index) { return read_square(files[index], schema_.input); },
      [&](Prediction& prediction) {
        prediction.file = files[prediction.index];
        found(prediction);
      });
}

void Predictor::predict_images(std::span<const Image> images, const Found& found) const {
  for (const auto& [height, width, pixels] : images) {
    require(height > 0 && width > 0, "an image of {} by {} pixels is empty", width, height);
    require(std::ssize(pixels) == count_elements({height, width, 3}),
            "an RGB image of {} by {} pixels cannot have {} bytes", width, height, pixels.size());
  }
  const std::vector<std::string> errors = run(
      static_cast<int>(images.size()), [&](int index) { return fitted_square(images[index], schema_.input); }, found);
  if (!errors.empty()) fail("{}", errors[0]);
}

const Predictor::Recorded& Predictor::recorded_for(int images) const {
  const int batch = inference_batch(network_->target().device, schema_.input.size, images);
  if (recorded_.batch == batch) return recorded_;
  recorded_ = {};
  auto owned = std::make_unique<SquareLoader>(batch, schema_.input, network_->target());
  SquareLoader* loader = owned.get();
  const Wanted wanted{.taps = {static_cast<int>(network_->model().taps().size()) - 1}};
  const Pass::Options options{.examples = batch, .batch = batch, .wanted = wanted, .use_graph = use_graph_};
  recorded_ = {.batch = batch, .loader = loader, .pass = std::make_unique<Pass>(*network_, std::move(owned), options)};
  return recorded_;
}

std::vector<std::string> Predictor::run(int count, const std::function<Image(int)>& square_at,
                                        const std::function<void(Prediction&)>& found) const {
  if (count == 0) return {};
  const Recorded& recorded = recorded_for(count);
  std::vector<std::string> errors;
  for (int first = 0; first < count; first += recorded.batch) {
    const int images = std::min(recorded.batch, count - first);
    std::vector<std::uint8_t> is_set(images);
    const auto set = [&](int row) {
      recorded.loader->set(row, square_at(first + row));
      is_set[row] = 1;
    };
    std::ranges::move(failures_in_parallel(images, set), std::back_inserter(errors));
    const Inferred rows = recorded.pass->run(0);
    for (int row = 0; row < images; ++row) {
      if (is_set[row] == 0) continue;
      Prediction prediction = prediction_of(rows, row);
      prediction.index = first + row;
      found(prediction);
    }
  }
  return errors;
}

Prediction Predictor::prediction_of(const Inferred& rows, int row) const {
  const std::span<const float> logits = rows.logits[head_].row(row);
  require(std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); }),
          "the weights '{}' give logits that are not finite", name_);
  const std::span<const float> embedding = rows.taps[0].row(row);
  Prediction prediction{.probabilities = softmax(logits), .embedding = {embedding.begin(), embedding.end()}};
  std::vector<int> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int label) { return logits[label]; });
  for (const int label : std::span(order).first(std::min<std::size_t>(top_, order.size()))) {
    prediction.guesses.push_back(
        {.label = schema_.label.values[label], .probability = prediction.probabilities[label]});
  }
  return prediction;
}

}  // namespace infoflow

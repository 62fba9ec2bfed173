#include "ifm/analysis/predictor.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/launch.h"
#include "ifm/data/files/parallel.h"
#include "ifm/data/image.h"
#include "ifm/data/stored_images.h"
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

}  // namespace

FileLoader::FileLoader(std::span<const Path> files, int batch, const Preprocessing& input, const Target& target)
    : files_(files),
      input_(input),
      dtype_(target.dtype),
      records_(Tensor::zeros({batch, record_pitch(input)}, DType::u8, target.device)),
      bytes_(records_.count()) {}

Batch FileLoader::batch(const StepCounter& /*counter*/) const {
  const Tensor images = Tensor::empty({records_.extent(0), input_.size, input_.size, 3}, dtype_, records_.device());
  launch(records_.device(), central_crop(input_, records_, images));
  return {.images = images};
}

void FileLoader::stage(int step) {
  const std::span<const Path> rest = files_.subspan(static_cast<std::size_t>(step) * records_.extent(0));
  decoded_.assign(std::min<std::size_t>(records_.extent(0), rest.size()), 0);
  const auto decode = [&](int row) {
    std::ranges::copy(read_square(rest[row], input_).pixels, &bytes_[row * records_.extent(1)]);
    decoded_[row] = 1;
  };
  std::ranges::move(failures_in_parallel(static_cast<int>(decoded_.size()), decode), std::back_inserter(errors_));
  records_.assign(bytes_);
}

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

std::vector<std::string> Predictor::predict(const std::vector<Path>& files,
                                            const std::function<void(const Prediction&)>& found) const {
  const int count = static_cast<int>(files.size());
  const int batch = inference_batch(network_->target().device, schema_.input.size, count);
  auto owned = std::make_unique<FileLoader>(files, batch, schema_.input, network_->target());
  const FileLoader& loader = *owned;
  Pass pass(*network_, std::move(owned), {.examples = count, .batch = batch, .use_graph = use_graph_});
  for (int index = 0; index < pass.batches(); ++index) {
    const FeatureTable logits = pass.run(index).logits[head_];
    for (int row = 0; row < logits.rows(); ++row) {
      if (loader.is_decoded(row)) found({.file = files[index * batch + row], .guesses = likeliest(logits.row(row))});
    }
  }
  return loader.errors();
}

std::vector<Guess> Predictor::likeliest(std::span<const float> logits) const {
  require(std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); }),
          "the weights '{}' give logits that are not finite", name_);
  std::vector<int> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int label) { return logits[label]; });
  const auto weight = [&](int label) { return std::exp(double{logits[label]} - logits[order[0]]); };
  const double total = std::transform_reduce(order.begin(), order.end(), 0.0, std::plus{}, weight);
  std::vector<Guess> guesses;
  for (const int label : std::span(order).first(std::min<std::size_t>(top_, order.size()))) {
    guesses.push_back({.label = schema_.label.values[label], .probability = weight(label) / total});
  }
  return guesses;
}

}  // namespace infoflow

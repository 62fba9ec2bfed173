#include "ifm/predictor.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/launch.h"
#include "ifm/data/files/parallel.h"
#include "ifm/data/image.h"
#include "ifm/data/stored_images.h"

namespace infoflow {

Tensor classify_records(const Model& model, const Preprocessing& input, const Target& target, const Tensor& records) {
  const NoGradient no_gradient;
  const Scope scope("predict");
  const Tensor images = Tensor::empty({records.extent(0), input.size, input.size, 3}, target.dtype, target.device);
  launch(target.device, central_crop(input, records, images));
  return model.forward(images, {}).logits;
}

Predictor::Predictor(const Path& folder, const Overrides& overrides, PredictOptions options)
    : options_(std::move(options)),
      settings_(settings_for_any_machine(folder, overrides)),
      target_(prepare_machine(settings_)),
      schema_(trained_schema(folder)),
      model_(make_model(settings_, schema_, target_)) {
  if (options_.weights.empty()) {
    // A run that has not been validated yet has only its last weights.
    const std::string selected = selection_name(settings_.select[0]);
    options_.weights = std::filesystem::exists(weights_path(folder, selected)) ? selected : kLastWeights;
  }
  load_weights(model_->tensors(), folder, options_.weights);
  if (options_.texture_head) {
    require<UsageError>(std::filesystem::exists(weights_path(folder, options_.weights + kTextureHeadSuffix)),
                        "{} has no texture head: only --method dual trains one", folder.string());
    load_weights(with_prefix(model_->head_name() + '.', model_->head()->tensors()), folder,
                 options_.weights + kTextureHeadSuffix);
  }
  model_->freeze(target_.dtype);
}

std::vector<std::string> Predictor::predict(const std::vector<Path>& files,
                                            const std::function<void(const Prediction&)>& found) const {
  const int count = static_cast<int>(files.size());
  const int batch = inference_batch(target_.device, schema_.input.size, count);
  const int pitch = record_pitch(schema_.input);
  const Tensor on_device = Tensor::empty({batch, pitch}, DType::u8, target_.device);
  Tensor results;
  Program forward(
      target_.device, [&] { results = classify_records(*model_, schema_.input, target_, on_device); }, settings_.graph);
  std::vector<std::uint8_t> records(static_cast<std::size_t>(batch) * pitch);
  std::vector<std::string> errors;
  for (int first = 0; first < count; first += batch) {
    std::vector<char> decoded(std::min(batch, count - first));
    std::ranges::move(failures_in_parallel(static_cast<int>(decoded.size()),
                                           [&](int index) {
                                             const Image square = read_square(files[first + index], schema_.input);
                                             std::ranges::copy(square.pixels, &records[index * pitch]);
                                             decoded[index] = 1;
                                           }),
                      std::back_inserter(errors));
    on_device.assign(records);
    forward.run();
    const std::vector<float> logits = results.to_floats();
    for (int index = 0; index < std::ssize(decoded); ++index) {
      if (decoded[index] == 0) continue;
      found({files[first + index], likeliest(std::span(logits).subspan(index * schema_.classes(), schema_.classes()))});
    }
  }
  return errors;
}

std::vector<Guess> Predictor::likeliest(std::span<const float> logits) const {
  require(std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); }),
          "the weights '{}' give logits that are not finite", options_.weights);
  std::vector<int> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int label) { return logits[label]; });
  const auto weight = [&](int label) { return std::exp(double{logits[label]} - logits[order[0]]); };
  const double total = std::transform_reduce(order.begin(), order.end(), 0.0, std::plus{}, weight);
  std::vector<Guess> guesses;
  for (const int label : std::span(order).first(std::min<std::size_t>(options_.top, order.size()))) {
    guesses.push_back({schema_.label.values[label], weight(label) / total});
  }
  return guesses;
}

}  // namespace infoflow

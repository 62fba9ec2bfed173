#include "ifm/inspection.h"

#include <algorithm>
#include <cmath>

namespace infoflow {
namespace {

constexpr int kCandidates = 128;
constexpr int kMostExamples = 10;
constexpr int kValues = 3 * Dataset::kSide * Dataset::kSide;

// Appends the examples' pixels to `pixels`.
std::vector<Example> one_of_each_class(const Dataset& data, const Split& split, std::vector<float>& pixels) {
  const Batch batch = data.fixed_batch(split, kCandidates, StepCounter(data.device()));
  const std::vector<float> all = batch.images.to_floats();
  const std::vector<int> labels = batch.labels.to_ints();
  const std::vector<int> cues = batch.cues.to_ints();
  std::vector<Example> examples;
  for (int digit = 0; digit < std::min(data.classes(), kMostExamples); ++digit) {
    const auto index = std::ranges::find(labels, digit) - labels.begin();
    if (index == kCandidates) continue;
    Image& image = examples.emplace_back(Example{{Dataset::kSide, Dataset::kSide}, digit, cues[index]}).image;
    for (const float value : std::span(all).subspan(index * kValues, kValues)) {
      pixels.push_back(value);
      image.pixels.push_back(static_cast<std::uint8_t>(std::lround(127.5F * (value + 1.0F))));
    }
  }
  return examples;
}

HeatMaps split_by_example(const NamedMap& map) {
  HeatMaps result{map.name};
  for (int index = 0; index < map.values.extent(0); ++index) {
    result.of_example.push_back(
        {{map.values.extent(1), map.values.extent(2)}, slice(map.values, 0, index, index + 1).to_floats()});
  }
  return result;
}

}  // namespace

Inspection inspect(const Settings& settings, const Dataset& data, const Checkpoint& checkpoint) {
  std::vector<float> pixels;
  Inspection result{one_of_each_class(data, {Part::train, true}, pixels)};
  pixels.clear();
  result.test = one_of_each_class(data, {Part::test, false}, pixels);
  if (result.test.empty()) return result;

  const Learner learner(settings, data, {});
  learner.import_weights(checkpoint.state, kStateFile);
  const Tensor images = with_gradient(
      Tensor::from(pixels, {static_cast<int>(result.test.size()), Dataset::kSide, Dataset::kSide, 3}, {}));
  const Tensor logits = learner.model().forward(images, {}).logits;
  const std::vector<int> guesses = argmax(logits).to_ints();
  std::vector<float> chosen(logits.count());
  for (std::size_t index = 0; index < guesses.size(); ++index) {
    result.test[index].guess = guesses[index];
    chosen[index * data.classes() + guesses[index]] = 1.0F;
  }
  backward(sum(logits * Tensor::from(chosen, logits.shape(), {})));

  const NoGradient no_gradient;
  const Tensor gradient = gradient_of(images);
  result.maps.push_back(split_by_example({"saliency", sqrt(sum(gradient * gradient, -1))}));
  for (const NamedMap& map : learner.method().maps(learner.model(), images)) {
    result.maps.push_back(split_by_example(map));
  }
  return result;
}

}  // namespace infoflow

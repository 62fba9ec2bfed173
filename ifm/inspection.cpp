#include "ifm/inspection.h"

#include <algorithm>
#include <cmath>

namespace infoflow {
namespace {

constexpr int kMostExamples = 10;

// Appends the examples' pixels to `pixels`.
std::vector<Example> varied_examples(const Dataset& data, const Split& split, std::vector<float>& pixels) {
  const Preprocessing& input = data.schema().input;
  const int values = 3 * input.size * input.size;
  // Fewer of large images, whose maps all stay in memory.
  const int wanted = std::clamp(2'000'000 / values, 1, kMostExamples);
  const int count = std::min({data.size(split.part), 20'000'000 / values, 128});
  const std::unique_ptr<Loader> loader = data.fixed_loader(split, count);
  loader->stage(0);
  const Batch batch = loader->batch(StepCounter(data.device()));
  const std::vector<float> all = batch.images.to_floats();
  const std::vector<int> labels = batch.labels.to_ints();
  const std::vector<int> cues = batch.cues.to_ints();
  // The first of each class, then the first of each group, and so on.
  std::map<std::pair<int, int>, int> of_group;
  std::map<std::pair<int, int>, int> of_class_in_round;
  std::vector<std::array<int, 4>> ranked;
  for (int index = 0; index < count; ++index) {
    const int round = of_group[{labels[index], cues[index]}]++;
    ranked.push_back({round, of_class_in_round[{labels[index], round}]++, labels[index], index});
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min(count, wanted));
  std::ranges::sort(ranked, {}, [&](const auto& entry) { return std::tuple(entry[2], cues[entry[3]], entry[3]); });
  std::vector<Example> examples;
  for (const auto& [round, place, label, index] : ranked) {
    Image& image = examples.emplace_back(Example{{input.size, input.size}, label, cues[index]}).image;
    for (int at = 0; at < values; ++at) {
      const double share = pixels.emplace_back(all[index * values + at]) * input.deviation[at % 3] + input.mean[at % 3];
      image.pixels.push_back(static_cast<std::uint8_t>(std::lround(255 * std::clamp(share, 0.0, 1.0))));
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
  Inspection result{varied_examples(data, {Part::train, true}, pixels)};
  pixels.clear();
  result.test = varied_examples(data, {Part::test, false}, pixels);
  const int side = data.schema().input.size;

  const Learner learner(settings, data, {});
  learner.import_weights(checkpoint.state, kStateFile);
  const Tensor images = with_gradient(Tensor::from(pixels, {static_cast<int>(result.test.size()), side, side, 3}, {}));
  const Tensor logits = learner.model().forward(images, {}).logits;
  const std::vector<int> guesses = argmax(logits).to_ints();
  std::vector<float> chosen(logits.count());
  for (std::size_t index = 0; index < guesses.size(); ++index) {
    result.test[index].guess = guesses[index];
    chosen[index * data.schema().classes() + guesses[index]] = 1.0F;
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

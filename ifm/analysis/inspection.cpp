#include "ifm/analysis/inspection.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ifm/methods/method.h"
#include "ifm/run/checkpoint.h"

namespace infoflow {
namespace {

constexpr int kMostExamples = 10;

// Appends the examples' pixels to `pixels`.
std::vector<Specimen> varied_examples(const Dataset& data, const Split& split, std::vector<float>& pixels) {
  const Preprocessing& input = data.schema().input;
  const int values = 3 * input.size * input.size;
  // Fewer of large images, whose maps all stay in memory.
  const int wanted = std::clamp(2'000'000 / values, 1, kMostExamples);
  const int count = std::min({data.size(split.part), 20'000'000 / values, 128});
  if (count == 0) return {};
  const std::unique_ptr<Loader> loader = data.loader(data.fixed_stream(split, count));
  loader->stage(0);
  const Batch batch = loader->batch(StepCounter(data.target().device));
  const std::vector<float> all = batch.images.to_floats();
  const std::vector<int> labels = batch.labels.to_ints();
  const std::vector<int> cues = batch.cues.to_ints();
  // The first of each class, then the first of each group, and so on.
  std::map<std::pair<int, int>, int> of_group;
  std::map<std::pair<int, int>, int> of_class_in_round;
  std::vector<std::tuple<int, int, int>> ranks;
  for (int index = 0; index < count; ++index) {
    const int round = of_group[{labels[index], cues[index]}]++;
    const int place = of_class_in_round[{labels[index], round}]++;
    ranks.emplace_back(round, place, labels[index]);
  }
  std::vector<int> chosen(count);
  std::iota(chosen.begin(), chosen.end(), 0);
  std::ranges::stable_sort(chosen, {}, [&](int index) { return ranks[index]; });
  chosen.resize(std::min(count, wanted));
  std::ranges::sort(chosen, {}, [&](int index) { return std::tuple(labels[index], cues[index], index); });
  std::vector<Specimen> examples;
  for (const int index : chosen) {
    examples.push_back(
        {.image = {.height = input.size, .width = input.size}, .label = labels[index], .cue = cues[index]});
    Image& image = examples.back().image;
    for (int at = 0; at < values; ++at) {
      pixels.push_back(all[index * values + at]);
      const double share = pixels.back() * input.deviation[at % 3] + input.mean[at % 3];
      image.pixels.push_back(static_cast<std::uint8_t>(std::lround(255 * std::clamp(share, 0.0, 1.0))));
    }
  }
  return examples;
}

HeatMaps split_by_example(const NamedMap& map) {
  HeatMaps result{.name = map.name};
  for (int index = 0; index < map.values.extent(0); ++index) {
    result.of_example.push_back({.shape = {map.values.extent(1), map.values.extent(2)},
                                 .values = slice(map.values, 0, index, index + 1).to_floats()});
  }
  return result;
}

// Critics live in the state alone.
std::vector<NamedMap> maps_of_method(const StoredRun& run, const Dataset& data, Network& network,
                                     const Tensor& images) {
  const Path state = run.folder() / kStateFile;
  if (method_of(run.settings()).backbone != MethodEntry::Backbone::reshapes || !std::filesystem::exists(state))
    return {};
  const std::unique_ptr<Method> method =
      method_of(run.settings()).make({.settings = run.settings(), .network = network, .data = data});
  import_tensors(with_prefix("method.", method->tensors()), Checkpoint::read(run.folder()).state, state.string());
  return method->maps(images);
}

}  // namespace

Inspection inspect(const StoredRun& run, const Dataset& data) {
  std::vector<float> pixels;
  Inspection result{.training = varied_examples(data, {.part = Part::train, .aligned = true}, pixels)};
  pixels.clear();
  result.test = varied_examples(data, {.part = Part::test}, pixels);
  if (result.test.empty()) return result;
  const int side = data.schema().input.size;

  const Target cpu = run.target().device.is_cuda() ? Target{} : run.target();
  Network network = StoredRun(run.folder(), run.settings(), cpu).network(run.read(kLastWeights), data.schema());
  const Tensor images = with_gradient(Tensor::from(pixels, {static_cast<int>(result.test.size()), side, side, 3}, {}));
  const Tensor logits = cast(network.forward({.images = cast(images, cpu.dtype)}).logits, DType::f32);
  const std::vector<int> guesses = argmax(logits).to_ints();
  std::vector<float> chosen(logits.count());
  for (std::size_t index = 0; index < guesses.size(); ++index) {
    result.test[index].guess = guesses[index];
    chosen[index * data.schema().classes() + guesses[index]] = 1.0F;
  }
  backward(sum(logits * Tensor::from(chosen, logits.shape(), {})));

  const NoGradient no_gradient;
  const Tensor gradient = gradient_of(images);
  result.maps.push_back(split_by_example({.name = "saliency", .values = sqrt(sum(gradient * gradient, -1))}));
  for (const NamedMap& map : maps_of_method(run, data, network, cast(images, cpu.dtype))) {
    result.maps.push_back(split_by_example(map));
  }
  return result;
}

}  // namespace infoflow

#include "ifm/analysis/inspection.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ifm/analysis/diagnosis.h"
#include "ifm/analysis/explainer.h"
#include "ifm/analysis/square_loader.h"
#include "ifm/methods/method.h"
#include "ifm/run/checkpoint.h"

namespace infoflow {
namespace {

constexpr int kMostExamples = 10;
constexpr int kMostCandidates = 100;
constexpr int kLargestSalientSide = 64;

// A split's images one at a time, by their places in its fixed order. Near places are the quickest to read.
class Album {
 public:
  Album(const Dataset& data, const Split& split, std::span<const Outcome> outcomes = {})
      : input_(data.schema().input),
        stream_(data.fixed_stream(split, 1)),
        loader_(data.loader(stream_)),
        counter_(data.target().device),
        outcomes_(outcomes) {}

  // Fewer of large images, whose maps all stay in memory.
  int wanted() const { return std::clamp(2'000'000 / values(), 1, kMostExamples); }

  // The first of each class, then the first of each group, and so on.
  std::vector<Specimen> varied() {
    const int count = std::min({stream_.order.count, std::max(1, 20'000'000 / values()), kMostCandidates});
    std::vector<std::pair<int, int>> groups;
    std::map<std::pair<int, int>, int> of_group;
    std::map<std::pair<int, int>, int> of_class_in_round;
    std::vector<std::tuple<int, int, int>> ranks;
    for (int place = 0; place < count; ++place) {
      const Outcome outcome = outcome_of(batch_at(place));
      const int round = of_group[groups.emplace_back(outcome.label, outcome.cue)]++;
      const int turn = of_class_in_round[{outcome.label, round}]++;
      ranks.emplace_back(round, turn, outcome.label);
    }
    std::vector<int> places(count);
    std::iota(places.begin(), places.end(), 0);
    std::ranges::stable_sort(places, {}, [&](int place) { return ranks[place]; });
    places.resize(std::min(count, wanted()));
    std::ranges::sort(places, {}, [&](int place) { return std::pair(groups[place], place); });
    return specimens_at(places);
  }

  std::vector<Specimen> with_ids(const std::vector<int>& ids) {
    std::vector<int> place_of(stream_.order.count);
    for (int place = 0; place < stream_.order.count; ++place) place_of[stream_.order.at(0, place).example] = place;
    std::vector<int> places(ids.size());
    std::ranges::transform(ids, places.begin(), [&](int id) { return place_of[id]; });
    return specimens_at(places);
  }

 private:
  int values() const { return 3 * input_.size * input_.size; }

  Batch batch_at(int place) {
    counter_.set(place);
    loader_->stage(place);
    return loader_->batch(counter_);
  }

  Outcome outcome_of(const Batch& batch) const {
    if (!outcomes_.empty()) return outcomes_[batch.ids.to_ints()[0]];
    return {.label = batch.labels.to_ints()[0], .cue = batch.cues.to_ints()[0]};
  }

  std::vector<Specimen> specimens_at(const std::vector<int>& places) {
    std::vector<Specimen> specimens;
    for (const int place : places) {
      const Batch batch = batch_at(place);
      const std::vector<float> pixels = batch.images.to_floats();
      Image image{.height = input_.size, .width = input_.size};
      for (std::size_t at = 0; at < pixels.size(); ++at) {
        const double share = pixels[at] * input_.deviation[at % 3] + input_.mean[at % 3];
        image.pixels.push_back(static_cast<std::uint8_t>(std::lround(255 * std::clamp(share, 0.0, 1.0))));
      }
      specimens.push_back({.image = std::move(image), .outcome = outcome_of(batch)});
    }
    return specimens;
  }

  Preprocessing input_;
  Stream stream_;
  std::unique_ptr<Loader> loader_;
  StepCounter counter_;
  std::span<const Outcome> outcomes_;
};

std::vector<Explainer::Question> questions_of(const std::vector<Specimen>& specimens) {
  std::vector<Explainer::Question> questions;
  questions.reserve(specimens.size());
  for (const Specimen& each : specimens) questions.push_back({.square = each.image, .label = each.outcome.guess});
  return questions;
}

// Critics live in the state alone.
std::vector<HeatMaps> maps_of_critics(const StoredRun& run, const Dataset& data,
                                      const std::vector<Specimen>& specimens) {
  const Path state = run.folder() / kStateFile;
  const MethodEntry& entry = method_of(run.settings());
  if (entry.backbone != MethodEntry::Backbone::reshapes || !std::filesystem::exists(state)) return {};
  Network network = on_the_cpu(run).network(run.read(kLastWeights), data.schema());
  const std::unique_ptr<Method> method = entry.make({.settings = run.settings(), .network = network, .data = data});
  import_tensors(with_prefix("method.", method->tensors()), Checkpoint::read(run.folder()).state, state.string());
  std::vector<Image> squares(specimens.size());
  std::ranges::transform(specimens, squares.begin(), &Specimen::image);
  const NoGradient no_gradient;
  std::vector<HeatMaps> maps;
  for (const NamedMap& map : method->maps(model_input(squares, data.schema().input, network.target()))) {
    maps.push_back({.name = map.name, .of_example = split_by_image(map.values)});
  }
  return maps;
}

}  // namespace

Inspection inspect(const StoredRun& run, const Dataset& data, const std::string& weights,
                   std::span<const Outcome> outcomes) {
  require(std::ssize(outcomes) == data.size(Part::test), "{} outcomes cannot be those of {} test images",
          outcomes.size(), data.size(Part::test));
  Inspection result;
  if (data.size(Part::train) > 0) result.training = Album(data, {.part = Part::train, .aligned = true}).varied();
  if (outcomes.empty()) return result;
  Album album(data, {.part = Part::test}, outcomes);
  result.test = album.varied();
  result.errors = album.with_ids(confident_errors(outcomes, album.wanted()));

  const Explainer explainer(run, weights);
  for (std::vector<Specimen>* specimens : {&result.test, &result.errors}) {
    const std::vector<HostTensor> maps = explainer.activation_maps(questions_of(*specimens));
    for (std::size_t index = 0; index < maps.size(); ++index) (*specimens)[index].activation = maps[index];
  }
  if (data.schema().input.size <= kLargestSalientSide) result.saliency = explainer.saliency(questions_of(result.test));
  result.critics = maps_of_critics(run, data, result.test);
  return result;
}

}  // namespace infoflow

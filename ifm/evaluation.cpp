#include "ifm/evaluation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/scope.h"

namespace infoflow {
namespace {

struct Tally {
  int images = 0, right = 0;

  double accuracy() const { return static_cast<double>(right) / images; }
};
using Tallies = std::map<std::pair<int, int>, Tally>;  // by label and cue

double agreement(const std::vector<int>& a, const std::vector<int>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus{}, std::equal_to{}) /
         static_cast<double>(a.size());
}

std::vector<std::vector<double>> grid_of(const Schema& schema, const Tallies& tallies) {
  std::vector grid(schema.classes(),
                   std::vector<double>(schema.attributes.empty() ? 1 : schema.attributes[0].count(), NAN));
  for (const auto& [group, tally] : tallies) grid[group.first][group.second] = tally.accuracy();
  return grid;
}

Scores by_group(const Schema& schema, const Tallies& tallies, double accuracy) {
  Scores scores;
  double total = 0;
  double worst = 1;
  for (const auto& [group, tally] : tallies) {
    GroupScore& score =
        scores.groups.emplace_back(GroupScore{schema.label.values[group.first], {}, tally.images, tally.accuracy()});
    for (std::size_t index = 0; index < schema.attributes.size(); ++index) {
      score.attributes[schema.attributes[index].name] =
          schema.attributes[index].values[schema.value_in(group.second, index)];
    }
    total += score.accuracy;
    worst = std::min(worst, score.accuracy);
  }
  scores.figures = {
      {"accuracy", accuracy}, {"mean-group", total / static_cast<double>(tallies.size())}, {"worst-group", worst}};
  return scores;
}

}  // namespace

double Scores::operator[](const std::string& name) const {
  const auto found = std::ranges::find(figures, name, &Figure::name);
  require(found != figures.end(), "the result has no figure '{}'", name);
  return found->value;
}

std::vector<std::string> figure_names(const Schema& schema) {
  if (!schema.composed) return {"accuracy", "mean-group", "worst-group"};
  if (schema.attributes.empty()) return {"digit"};
  return {"digit", "texture"};
}

// A CPU's batch stays in its caches, and a GPU's fills it.
int inference_batch(Device device, int side, int images) {
  const int most = device.is_cuda() ? std::min(500, 6'500'000 / (side * side)) : std::min(100, 410'000 / (side * side));
  return ceil_div(images, ceil_div(images, std::max(most, 1)));
}

Evaluator::Evaluator(const Learner& learner, const Dataset& data, const Split& split)
    : schema_(data.schema()),
      count_(data.size(split.part)),
      batch_(inference_batch(data.device(), schema_.input.size, count_)),
      loader_(data.fixed_loader(split, batch_)),
      cursor_(data.device()),
      labels_(Tensor::zeros({count_}, DType::i32, data.device())),
      cues_(Tensor::zeros({count_}, DType::i32, data.device())),
      guesses_(Tensor::zeros({count_}, DType::i32, data.device())),
      texture_guesses_(guesses_),
      program_(
          data.device(),
          [&] {
            const NoGradient no_gradient;
            const Scope scope("evaluate");
            const Batch batch = loader_->batch(cursor_);
            const ModelOutput output = learner.model().forward(batch.images, {});
            cursor_.collect(batch.labels, labels_);
            cursor_.collect(batch.cues, cues_);
            cursor_.collect(argmax(output.logits), guesses_);
            if (const Linear* head = learner.method().texture_head()) {
              texture_guesses_ = Tensor::zeros({count_}, DType::i32, data.device());
              cursor_.collect(argmax((*head)(output.features)), texture_guesses_);
            }
            cursor_.advance();
          },
          false) {}

Scores Evaluator::run(const Poll& poll) {
  cursor_.set(0);
  for (int step = 0; step < ceil_div(count_, batch_); ++step) {
    if (poll) poll();
    loader_->stage(step);
    program_.run();
  }
  const std::vector<int> labels = labels_.to_ints();
  const std::vector<int> cues = cues_.to_ints();
  const std::vector<int> guesses = guesses_.to_ints();
  Tallies tallies;
  for (int image = 0; image < count_; ++image) {
    Tally& tally = tallies[{labels[image], cues[image]}];
    ++tally.images;
    tally.right += guesses[image] == labels[image] ? 1 : 0;
  }
  if (!schema_.composed) return by_group(schema_, tallies, agreement(guesses, labels));
  const double texture = schema_.attributes.empty() ? NAN : agreement(texture_guesses_.to_ints(), cues);
  return {{{"digit", agreement(guesses, labels)}, {"texture", texture}}, grid_of(schema_, tallies)};
}

Scores measure_accuracy(const Learner& learner, const Dataset& data, Part part, const Poll& poll) {
  Scores scores = Evaluator(learner, data, {part, false}).run(poll);
  if (data.schema().composed) {
    scores.figures.push_back({"aligned", Evaluator(learner, data, {part, true}).run(poll)["digit"]});
  }
  return scores;
}

}  // namespace infoflow

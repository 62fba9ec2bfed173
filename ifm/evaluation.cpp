#include "ifm/evaluation.h"

#include "engine/scope.h"

namespace infoflow {
namespace {

// A CPU's batch stays in its caches, and a GPU's fills it.
int batch_for(Device device, int count) { return std::min(count, device.is_cuda() ? 500 : 100); }

}  // namespace

Evaluator::Evaluator(const Learner& learner, const Dataset& data, const Split& split)
    : classes_(data.classes()),
      count_(data.size(split.part)),
      batch_(batch_for(data.device(), count_)),
      cursor_(data.device()),
      labels_(Tensor::zeros({count_}, DType::i32, data.device())),
      cues_(Tensor::zeros({count_}, DType::i32, data.device())),
      guesses_(Tensor::zeros({count_}, DType::i32, data.device())),
      program_(
          data.device(),
          [&] {
            const NoGradient no_gradient;
            const Scope scope("evaluate");
            const Batch batch = data.fixed_batch(split, batch_, cursor_);
            cursor_.collect(batch.labels, labels_);
            cursor_.collect(batch.cues, cues_);
            cursor_.collect(argmax(learner.model().forward(batch.images, {}).logits), guesses_);
            cursor_.advance();
          },
          false) {}

Scores Evaluator::run() {
  cursor_.set(0);
  for (int done = 0; done < count_; done += batch_) program_.run();
  const std::vector<int> labels = labels_.to_ints();
  const std::vector<int> cues = cues_.to_ints();
  const std::vector<int> guesses = guesses_.to_ints();
  Scores scores{.grid = std::vector(classes_, std::vector<double>(classes_))};
  std::vector<std::vector<double>> seen = scores.grid;
  for (int image = 0; image < count_; ++image) {
    const double right = guesses[image] == labels[image] ? 1 : 0;
    scores.digit += right;
    scores.texture += guesses[image] == cues[image] ? 1 : 0;
    scores.grid[labels[image]][cues[image]] += right;
    ++seen[labels[image]][cues[image]];
  }
  scores.digit /= count_;
  scores.texture /= count_;
  for (int digit = 0; digit < classes_; ++digit) {
    for (int texture = 0; texture < classes_; ++texture)
      scores.grid[digit][texture] /= seen[digit][texture];  // NaN if unseen
  }
  return scores;
}

Accuracy measure_accuracy(const Learner& learner, const Dataset& data, Part part) {
  Accuracy accuracy{Evaluator(learner, data, {part, false}).run()};
  accuracy.aligned = Evaluator(learner, data, {part, true}).run().digit;
  return accuracy;
}

}  // namespace infoflow

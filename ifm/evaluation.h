// Accuracy on a split: against the digit and the texture for a composed set, and by group for image files.
#pragma once

#include "ifm/learner.h"

namespace infoflow {

struct Figure {
  std::string name;
  double value = 0;  // NaN if the data cannot give it
};

struct GroupScore {
  std::string label;
  std::map<std::string, std::string> attributes;
  int images = 0;
  double accuracy = 0;
};

struct Scores {
  std::vector<Figure> figures;
  std::vector<std::vector<double>> grid;  // composed: the digit accuracy for each digit (row) on each texture (column)
  std::vector<GroupScore> groups;         // image files: those that have an image

  double operator[](const std::string& name) const;
};

// The figures that can select weights.
std::vector<std::string> figure_names(const Schema& schema);

// The size of the nearly equal batches in which a network should take `images` when it only runs forward.
int inference_batch(Device device, int side, int images);

// Is called between batches, and may throw to end a long pass.
using Poll = std::function<void()>;

// A recorded pass over one split, which reads the model's current weights.
class Evaluator {
 public:
  Evaluator(const Learner& learner, const Dataset& data, const Split& split);
  Scores run(const Poll& poll = {});

 private:
  const Schema& schema_;
  int count_, batch_;
  std::unique_ptr<Loader> loader_;
  StepCounter cursor_;
  Tensor labels_, cues_, guesses_, texture_guesses_;
  Program program_;
};

// For a composed set, this adds "aligned": the digit accuracy when each digit has its own class's shortcut.
Scores measure_accuracy(const Learner& learner, const Dataset& data, Part part, const Poll& poll = {});

}  // namespace infoflow

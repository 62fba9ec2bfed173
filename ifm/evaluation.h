// Accuracy against the digit and against the texture.
#pragma once

#include "ifm/learner.h"

namespace infoflow {

struct Scores {
  double digit = 0, texture = 0;
  std::vector<std::vector<double>> grid;  // the digit accuracy for each digit (row) on each texture (column)
};

// A recorded pass over one split, which reads the model's current weights.
class Evaluator {
 public:
  Evaluator(const Learner& learner, const Dataset& data, const Split& split);
  Scores run();

 private:
  int classes_, count_, batch_;
  StepCounter cursor_;
  Tensor labels_, cues_, guesses_;
  Program program_;
};

// `aligned` is the digit accuracy when each digit has its training texture.
struct Accuracy : Scores {
  double aligned = 0;
};

Accuracy measure_accuracy(const Learner& learner, const Dataset& data, Part part);

}  // namespace infoflow

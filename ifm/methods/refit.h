// What the methods that end by solving for a robust head share.
#pragma once

#include "ifm/methods/solving.h"

namespace infoflow {

// How a robust head's penalty is chosen: by the weighted accuracy of held-out rows.
struct Search {
  // Strongest first, and each is divided by the number of classes. A request's own penalty replaces them.
  std::vector<double> penalties;
  std::vector<float> weights;  // of the request's rows, in that accuracy
  double slack = 0;            // the strongest penalty whose accuracy is this close to the best wins
};

struct Trial {
  double penalty = 0;
  double best_accuracy = 0;  // of all penalties
  FeatureTable logits;       // held out, with the penalty that won
};

Trial cross_validate(const LinearFit& fit, const FitRequest& request, const Search& search);

// Fits all rows. With two classes, the threshold then moves to where their held-out rows are right equally often,
// since the worst group lies in the harder class.
LinearHead fit_levelled(const LinearFit& fit, const FitRequest& request, const Trial& trial);

// Trains the backbone plainly unless it is frozen. Then it solves for a robust head, and for a plain one to compare.
class Refitting : public Method {
 public:
  using Method::Method;

  static HeadInfo plain_head();

  std::vector<Phase> phases() final;

 protected:
  virtual LinearHead robust_head(const Embedded& training, const PhaseContext& context) const = 0;
};

}  // namespace infoflow

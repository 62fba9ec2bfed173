// A small network that guesses an image's class from each of its cells alone, knowing where the cell lies.
#pragma once

#include "ifm/methods/method.h"

namespace infoflow {

class CellJudge : public Module {
 public:
  struct Verdict {
    Tensor shares;  // fp32 [images, cells]: how much each cell tells of the class, from 0 to 1
    Tensor loss;    // the guesses' cross-entropy, which trains the judge
  };

  CellJudge(const MethodContext& context, int cells, int values);

  // Of cells[images, cells, values].
  Verdict operator()(const Tensor& cells, const Tensor& labels) const;

 private:
  Linear read_, guess_;
  Tensor places_, log_priors_;
};

}  // namespace infoflow

// A look at a trained model on a few images: what it guesses, what it looks at, and what its critics see.
#pragma once

#include "ifm/data/image.h"
#include "ifm/run/stored_run.h"

namespace infoflow {

struct Specimen {
  Image image;
  int label = 0, cue = 0;
  int guess = 0;
};

struct HeatMaps {
  std::string name;
  std::vector<HostTensor> of_example;  // each [height, width]
};

struct Inspection {
  std::vector<Specimen> training, test;  // up to ten, of as many classes and groups as the first images have
  std::vector<HeatMaps> maps;            // of the test examples: the saliency, then each of the method's own
};

// With the last weights, and the method's own if the run still has its state. It runs on the CPU, which for so few
// images is quicker than starting cuDNN.
Inspection inspect(const StoredRun& run, const Dataset& data);

}  // namespace infoflow

// A look at a trained model on a few images: what it guesses, what it looks at, and what its critics see.
#pragma once

#include "ifm/analysis/scores.h"
#include "ifm/data/image.h"
#include "ifm/run/stored_run.h"

namespace infoflow {

struct Specimen {
  Image image;            // as the model sees it
  Outcome outcome;        // a training image has only its label and cue
  HostTensor activation;  // of a test image's guess
};

struct HeatMaps {
  std::string name;
  std::vector<HostTensor> of_example;  // each [height, width]
};

struct Inspection {
  std::vector<Specimen> training, test;  // up to ten, of as many classes and groups as the first images have
  std::vector<Specimen> errors;          // up to ten, the most confident first
  // These are of `test`.
  std::vector<HostTensor> saliency;  // only of images so small that single pixels show
  std::vector<HeatMaps> critics;     // with the last weights, if the run still has its state
};

// `outcomes` are those of `weights` on the test part, so only the chosen images pass through the model.
Inspection inspect(const StoredRun& run, const Dataset& data, const std::string& weights,
                   std::span<const Outcome> outcomes);

}  // namespace infoflow

// The pictures of ifm predict --heat-maps.
#pragma once

#include "ifm/analysis/explainer.h"
#include "ifm/analysis/predictor.h"

namespace infoflow {

// For each input, FOLDER/STEM.heat.png, with a number after the stem if an earlier input has the same.
std::vector<Path> heat_map_paths(const Path& folder, const std::vector<Path>& inputs);

// The image, upright and at its own size, under the activation map of its likeliest class.
void write_heat_map(const Path& path, const Prediction& prediction, const Explainer& explainer);

}  // namespace infoflow

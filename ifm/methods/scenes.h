// A head that does not lean on the scene, from class labels alone.
#pragma once

#include "ifm/analysis/linear_fit.h"

namespace infoflow {

struct SceneTask {
  const FeatureTable& features;
  const FeatureTable& scenes;  // with no columns if the model does not tell
  int subject_columns = 0;     // how many of the last features describe the subject alone
  Device device;
};

struct SceneHead {
  LinearHead head;
  std::string finding;  // for people
};

// The request gives every row's label.
SceneHead fit_against_scenes(const SceneTask& task, FitRequest request);

}  // namespace infoflow

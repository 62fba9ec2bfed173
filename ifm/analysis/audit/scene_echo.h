// How far the scene's features only repeat the subject's.
#pragma once

#include "ifm/analysis/audit/halves.h"
#include "ifm/analysis/feature_table.h"

namespace infoflow::audit {

// Their correlation within the classes. The subject's are the last columns of `features`. For DINOv2 it is about 0.2
// where a subject stands in a wide scene, and 0.6 where it fills the picture.
double scene_echo(const FeatureTable& features, const FeatureTable& scenes, const Half& half);

}  // namespace infoflow::audit

// What the settings of --data ask for, for work that needs the files themselves and not only their batches.
#pragma once

#include "ifm/data/source.h"

namespace infoflow {

ImageSetRequest image_set_request(const Settings& settings, const OpenRequest& request, const Watch& watch);
// With ImageNet's moments, which pretrained weights expect.
Preprocessing preprocessing_for(const Settings& settings, const ImageSurvey& survey);

}  // namespace infoflow

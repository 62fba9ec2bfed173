// Two random views of each training image, for the flows across them.
#pragma once

#include "ifm/methods/method.h"

namespace infoflow {

extern const SettingGroup kViewSettings;

// For flows across views, each image's first view and then each one's second, with their labels and weights. For other
// flows, the batch as it is.
Batch with_views(const Batch& batch, const Settings& settings, const StepCounter& counter);

}  // namespace infoflow

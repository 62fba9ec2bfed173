// Joins neighbouring launches that a device can run as one. Ops never see this, and no bit changes.
#pragma once

#include "engine/recording.h"

namespace infoflow {

// On a CPU, a convolution takes in the batch norm after it, if nothing else reads the map between them.
void fuse_launches(Recording& recording);

}  // namespace infoflow

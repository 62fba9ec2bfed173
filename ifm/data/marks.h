// The marks that --shortcut plants in the images of --data. Each class has its own version of the mark.
#pragma once

#include "ifm/data/files/image_set.h"
#include "ifm/settings/setting.h"

namespace infoflow {

// Training images get their class's mark as often as --correlation says, and all others a random one. The mark's class
// becomes the set's last attribute.
void plant_marks(ImageSet& set, const Settings& settings);

}  // namespace infoflow

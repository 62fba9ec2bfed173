// A shortcut that is put into the images on purpose, to test a method: what both sources of data share of it.
#pragma once

#include <array>

#include "ifm/settings/setting.h"

namespace infoflow {

extern const Setting<std::string> kShortcut;
extern const Setting<double> kCorrelation;
extern const SettingGroup kShortcutSettings;

// Whether --shortcut names one of the marks that are planted in the images of --data.
bool plants_mark(const Settings& settings);
// The share of training images that must get their class's shortcut, if all others get a random one.
double aligned_share(const Settings& settings, int classes);
// The red, green and blue, from 0 to 1, of a class's own among evenly spaced hues.
std::array<double, 3> hue_of(int label, int classes);

}  // namespace infoflow

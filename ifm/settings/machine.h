// Where a run computes. None of this changes what the run is.
#pragma once

#include "engine/device.h"
#include "ifm/settings/setting.h"

namespace infoflow {

extern const Setting<std::string> kDevice, kPrecision, kCache;
extern const Setting<int> kThreads, kResidentMb;
extern const Setting<bool> kGraph;
extern const Setting<double> kCheckpointSeconds;
extern const SettingGroup kMachineSettings;

// Sets the thread count, and chooses the device and precision.
Target prepare_machine(const Settings& settings);

}  // namespace infoflow

// The records of a TensorBoard event file. A file is its opening, and then any number of scalars.
#pragma once

#include <string_view>

#include "ifm/settings/setting.h"

namespace infoflow {

struct ScalarEvent {
  std::string tag;
  int step = 0;
  float value = 0;
  double time = 0;  // in seconds since 1970
};

// It has the settings, both as text and as hyperparameters, and tells a reader to drop what earlier files have said.
std::string opening_records(const Settings& settings, double time);
std::string scalar_record(const ScalarEvent& scalar);
// Those before the first record that is damaged or cut short.
std::vector<ScalarEvent> read_scalars(std::string_view file);

}  // namespace infoflow

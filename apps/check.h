// ifm check, after its arguments are parsed.
#pragma once

#include "ifm/settings/setting.h"

namespace infoflow {

struct CheckCommand {
  Overrides settings;
  std::string config;

  // Prints the findings, and then throws if they show a fault.
  void run() const;
};

}  // namespace infoflow

// ifm audit, after its arguments are parsed.
#pragma once

#include "ifm/settings/setting.h"

namespace infoflow {

struct AuditCommand {
  Overrides settings;
  std::string out, folder;

  void run() const;
};

}  // namespace infoflow

// ifm export, after its arguments are parsed.
#pragma once

#include "ifm/export/export.h"

namespace infoflow {

void run_export(const ExportRequest& request);

}  // namespace infoflow

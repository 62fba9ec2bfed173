// An audit as one self-contained HTML page.
#pragma once

#include "apps/report/page.h"
#include "ifm/analysis/audit/audit.h"

namespace infoflow::audit {

Page audit_page(const Audit& audit);

}  // namespace infoflow::audit

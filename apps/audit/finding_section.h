// One finding's part of the audit's page.
#pragma once

#include "ifm/analysis/audit/audit.h"

namespace infoflow::audit {

// All but the first few, and those that echo another, are closed until they are clicked.
std::string finding_section(const Audit& audit, std::size_t rank);

}  // namespace infoflow::audit

// An audit's folder. docs/audit.md describes its files.
#pragma once

#include "ifm/analysis/audit/audit.h"

namespace infoflow::audit {

inline constexpr const char* kAuditFile = "audit.json";
inline constexpr const char* kGroupsFile = "groups.csv";
inline constexpr const char* kCuesFile = "cues.csv";

// Refuses a folder that holds anything, unless that is an earlier audit, and one that cannot be written to.
void require_free_folder(const Path& folder);

// All but the page.
void write_files(const Audit& audit);

}  // namespace infoflow::audit

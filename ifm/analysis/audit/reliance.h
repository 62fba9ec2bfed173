// Whether a stored run leans on the cues that were found.
#pragma once

#include "ifm/analysis/audit/findings.h"
#include "ifm/run/stored_run.h"

namespace infoflow::audit {

struct RunSummary {
  std::string name, weights;
  Proportion accuracy;
};

class AuditedRun {
 public:
  // It is tested as by `ifm eval` on the audit's data. A run that does not suit that data is refused here.
  AuditedRun(const Path& folder, const Overrides& chosen, DataContext& context);

  // Gives each finding its reliance. Only the first few that can be edited are hidden and swapped.
  RunSummary test(const Collection& collection, const Measurements& measurements, std::vector<Finding>& findings,
                  const Watch& watch) const;

 private:
  struct Verdict {
    int item = 0;
    bool is_right = false;
  };

  // In a mixed order.
  std::vector<Verdict> verdicts(const Collection& collection, const Watch& watch) const;

  StoredRun run_;
  std::string name_;
  ImageSet set_;
};

}  // namespace infoflow::audit

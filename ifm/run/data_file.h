// data.json: what a run was trained on, and what was left out.
#pragma once

#include "ifm/data/source.h"

namespace infoflow {

struct DataRecord {
  std::string fingerprint;
  int rules = Provenance().rules;
  std::vector<LeftOut> left_out;
  std::vector<Identity> seen;
  int unrecorded = 0;  // as in TrainedOn
};

void write_data_file(const Path& folder, const DataRecord& record);
// It has no schema, which model.json holds.
Provenance read_provenance(const Path& folder, const Settings& stored);
// The same, but for a run without that file it looks at the images, which `now` may say where to find.
Provenance recall_provenance(const Path& folder, const Settings& now, DataContext& context);

}  // namespace infoflow

// model.json: the classes and the preprocessing that a run's weights are for.
#pragma once

#include "engine/files.h"
#include "ifm/data/schema.h"

namespace infoflow {

void write_model_file(const Path& folder, const std::string& model, const Schema& schema);
// It has no attributes.
Schema read_model_file(const Path& folder);

}  // namespace infoflow

// Each model's file defines one of these.
#pragma once

#include "models/model.h"

namespace infoflow {

std::unique_ptr<Model> make_cnn4(Initializer& initializer, const ModelOptions& options);
std::unique_ptr<Model> make_fi_revnet(Initializer& initializer, const ModelOptions& options);

}  // namespace infoflow

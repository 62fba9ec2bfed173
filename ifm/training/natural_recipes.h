// How to descend on people's own images: from scratch, from pretrained weights, or with only the head.
#pragma once

#include "ifm/data/source.h"
#include "ifm/methods/method.h"

namespace infoflow {

// Once the model, its weights and what is frozen are known. The run's length follows the size of the set.
void offer_natural_recipe(Settings& settings, const DataFacts& facts, const NaturalRecipe& method);

}  // namespace infoflow

// What a model of the zoo is like, for choosing it and its options before it is made.
#pragma once

#include <string>

namespace infoflow {

struct ModelTraits {
  int least_side = 0;
  int side = 0;  // of the images that its published weights are used on; zero if it has none
  // Which of ModelOptions it reads, beside the width.
  bool has_depth = false, has_pooling = false;
  bool is_bijective = false;
};

const ModelTraits& model_traits(const std::string& name);

}  // namespace infoflow

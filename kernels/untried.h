// A GPU kernel that replaces one that has run on a GPU stays off until it has run on one too.
#pragma once

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace infoflow::kernels {

// It holds for the steps that are recorded from now on.
inline bool uses_untried_kernels() {
  const char* variable = std::getenv("INFOFLOW_UNTRIED_KERNELS");
  const std::string value = variable == nullptr ? "" : variable;
  if (value.empty() || value == "0" || value == "1") return value == "1";
  throw std::invalid_argument("INFOFLOW_UNTRIED_KERNELS is '" + value + "', but must be 0 or 1");
}

}  // namespace infoflow::kernels

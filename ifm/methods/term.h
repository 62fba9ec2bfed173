// A value that each step logs.
#pragma once

#include <cstdint>
#include <string>

namespace infoflow {

enum class TermKind : std::uint8_t { loss, flow, accuracy, rate };

struct TermInfo {
  std::string name, unit;
  TermKind kind = TermKind::loss;
};

}  // namespace infoflow

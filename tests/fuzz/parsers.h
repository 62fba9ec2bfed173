// Feeds any bytes to the parsers that we wrote. Each must give a sound result, or throw a runtime_error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace infoflow {

struct FuzzedParser {
  const char* name;
  std::vector<std::string> (*seeds)();  // sound inputs
  bool (*accepts)(std::string_view bytes);
};

const std::vector<FuzzedParser>& fuzzed_parsers();

}  // namespace infoflow

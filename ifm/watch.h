// How long work reports to whoever waits for it, and lets them end it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace infoflow {

struct Watch {
  std::function<void(const std::string& line)> say = [](const std::string&) {};
  std::function<void(const std::string& work, std::uint64_t done, std::uint64_t total)> progress =
      [](const std::string&, std::uint64_t, std::uint64_t) {};
  // Is called often, and may throw.
  std::function<void()> poll = [] {};
};

}  // namespace infoflow

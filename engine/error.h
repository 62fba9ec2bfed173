// Errors carry one line that names their cause.
#pragma once

#include <fmt/core.h>

#include <stdexcept>

namespace infoflow {

// A wrong flag or setting, as opposed to a failure.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class Error = std::runtime_error, class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  throw Error(fmt::format(message, std::forward<Arguments>(arguments)...));
}

template <class Error = std::runtime_error, class... Arguments>
void require(bool condition, fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  if (!condition) fail<Error>(message, std::forward<Arguments>(arguments)...);
}

}  // namespace infoflow

// An environment variable that gets its old value back with its owner.
#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace infoflow {

class ScopedVariable {
 public:
  // With no value, the variable is unset.
  explicit ScopedVariable(const char* name, const std::optional<std::string>& value = {}) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    set(value);
  }
  ~ScopedVariable() { set(old_); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

  void set(const std::optional<std::string>& value) const {
    value ? setenv(name_, value->c_str(), 1) : unsetenv(name_);
  }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

}  // namespace infoflow

// Names for profiles. Scopes nest, as in "block1/conv_forward", and each is an NVTX range.
#pragma once

#include <string>

namespace infoflow {

class Scope {
 public:
  explicit Scope(const std::string& name);
  ~Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  // The open scopes, joined by slashes.
  static const std::string& path();

 private:
  std::size_t outer_length_;
};

}  // namespace infoflow

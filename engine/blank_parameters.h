#pragma once

namespace infoflow {

// While one exists, an Initializer on this thread draws nothing, and leaves those parameters' values undefined. It is
// for a module whose tensors are all imported next, or never read.
class BlankParameters {
 public:
  BlankParameters();
  ~BlankParameters();
  BlankParameters(const BlankParameters&) = delete;
  BlankParameters& operator=(const BlankParameters&) = delete;
};

}  // namespace infoflow

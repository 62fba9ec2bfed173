// Taking memory from the caller, for a program that has an allocator of its own.
#pragma once

#include <functional>

#include "engine/storage.h"

namespace infoflow {

// While one exists, the tensors that this thread makes get their memory from `allocate`, aligned to 64 bytes. The
// library's own allocator waits for a GPU at each release, and a caching one such as PyTorch's does not.
class WithAllocator {
 public:
  using Allocate = std::function<Storage(std::size_t bytes)>;

  explicit WithAllocator(Allocate allocate);
  ~WithAllocator();
  WithAllocator(const WithAllocator&) = delete;
  WithAllocator& operator=(const WithAllocator&) = delete;

 private:
  Allocate allocate_;
  const Allocate* previous_;
};

}  // namespace infoflow

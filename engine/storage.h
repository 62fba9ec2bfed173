// A block of memory on a device.
#pragma once

#include <cstddef>
#include <memory>

#include "engine/device.h"

namespace infoflow {

inline constexpr std::size_t kStorageAlignment = 256;

struct Storage {
  std::byte* data = nullptr;  // a placeholder while a temporary's Program is being recorded
  std::shared_ptr<void> owner;

  // Throws, with the size, if the device does not have the memory.
  static std::shared_ptr<Storage> allocate(Device device, std::size_t bytes);
};

// The bytes that all storages hold now.
std::size_t allocated_bytes();

}  // namespace infoflow

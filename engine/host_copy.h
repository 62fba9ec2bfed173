// The memory of some views, copied to the host. Views that overlap on the device overlap here too.
#pragma once

#include <array>
#include <vector>

#include "engine/device.h"

namespace infoflow {

class HostCopy {
 public:
  HostCopy(Device device, std::vector<kernels::View> views);

  // The copy of one of those views.
  kernels::View of(const kernels::View& view) const;

 private:
  struct alignas(64) CacheLine {
    std::array<std::byte, 64> bytes;
  };
  struct Range {
    std::uintptr_t begin = 0, end = 0;
    mutable std::vector<CacheLine> lines;

    // It lies in its cache line as the original does.
    std::byte* copy_of(std::uintptr_t address) const;
  };

  std::vector<Range> ranges_;
};

}  // namespace infoflow

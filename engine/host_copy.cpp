#include "engine/host_copy.h"

#include <algorithm>

#include "kernels/cuda/runtime.h"

namespace infoflow {
namespace {

std::uintptr_t address_of(const kernels::View& view) { return reinterpret_cast<std::uintptr_t>(view.data); }

}  // namespace

HostCopy::HostCopy(Device device, std::vector<kernels::View> views) {
  std::ranges::sort(views, {}, address_of);
  for (const kernels::View& view : views) {
    if (ranges_.empty() || address_of(view) >= ranges_.back().end) ranges_.push_back({.begin = address_of(view)});
    ranges_.back().end = std::max(ranges_.back().end, address_of(view) + view.bytes());
  }
  for (Range& range : ranges_) {
    const std::size_t bytes = range.end - range.begin;
    range.lines.resize(bytes / sizeof(CacheLine) + 2);
    const auto* original = same_bits<const void*>(range.begin);
    if (device.is_cuda()) {
      kernels::cuda::copy(range.copy_of(range.begin), original, bytes);
    } else {
      memcpy(range.copy_of(range.begin), original, bytes);
    }
  }
}

kernels::View HostCopy::of(const kernels::View& view) const {
  const Range& range = *std::ranges::upper_bound(ranges_, address_of(view), {}, &Range::end);
  return {.data = range.copy_of(address_of(view)), .count = view.count, .dtype = view.dtype};
}

std::byte* HostCopy::Range::copy_of(std::uintptr_t address) const {
  return reinterpret_cast<std::byte*>(lines.data()) + begin % sizeof(CacheLine) + (address - begin);
}

}  // namespace infoflow

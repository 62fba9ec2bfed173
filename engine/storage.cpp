#include "engine/storage.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "engine/error.h"
#include "kernels/cuda/runtime.h"

namespace infoflow {
namespace {

constexpr std::size_t kHugePage = 2 << 20;

std::atomic<std::size_t> held_bytes = 0;

std::size_t host_memory_bytes() { return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE); }

void* allocate_on_host(std::size_t bytes) {
  // The system would promise more than it has, and end the process when the pages are touched.
  if (held_bytes + bytes > host_memory_bytes()) return nullptr;
  void* memory = nullptr;
  if (posix_memalign(&memory, bytes >= kHugePage ? kHugePage : kStorageAlignment, bytes) != 0) return nullptr;
  if (bytes >= kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

}  // namespace

std::shared_ptr<Storage> Storage::allocate(Device device, std::size_t bytes) {
  void* memory = device.is_cuda() ? kernels::cuda::allocate(bytes) : allocate_on_host(bytes);
  if (memory == nullptr) {
    const std::size_t available = device.is_cuda() ? kernels::cuda::free_bytes() : host_memory_bytes() - held_bytes;
    fail("{} needs {} MB more memory and has {} MB: use a smaller batch or fewer samples", device.name(),
         bytes / 1'000'000, available / 1'000'000);
  }
  held_bytes += bytes;
  const auto release = [device, bytes](void* pointer) {
    device.is_cuda() ? kernels::cuda::release(pointer) : std::free(pointer);
    held_bytes -= bytes;
  };
  return std::make_shared<Storage>(Storage{static_cast<std::byte*>(memory), std::shared_ptr<void>(memory, release)});
}

std::size_t allocated_bytes() { return held_bytes; }

}  // namespace infoflow

#include "engine/storage.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <utility>

#include "engine/allocator.h"
#include "engine/error.h"
#include "engine/files.h"
#include "kernels/cuda/runtime.h"

namespace infoflow {
namespace {

constexpr std::size_t kHugePage = 2 << 20;

std::atomic<std::size_t> host_bytes = 0;
std::atomic<std::size_t> gpu_bytes = 0;
thread_local const WithAllocator::Allocate* callers_allocator = nullptr;

std::atomic<std::size_t>& bytes_on(Device device) { return device.is_cuda() ? gpu_bytes : host_bytes; }

// The least of the machine's memory and the limits of this process's control groups, as in a container or a batch job.
std::size_t find_host_memory() {
  std::size_t least = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_v2 = line.starts_with("0::");
    if (!is_v2 && line.find(":memory:") == std::string::npos) continue;
    Path folder = is_v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    for (const Path& part : Path(line.substr(line.find('/')))) {
      folder /= part.relative_path();
      std::size_t limit = 0;
      if (std::ifstream(folder / (is_v2 ? "memory.max" : "memory.limit_in_bytes")) >> limit) {
        least = std::min(least, limit);
      }
    }
  }
  rlimit address_space{};
  return getrlimit(RLIMIT_AS, &address_space) == 0 ? std::min<std::size_t>(least, address_space.rlim_cur) : least;
}

std::size_t host_memory_bytes() {
  static const std::size_t bytes = find_host_memory();
  return bytes;
}

void* allocate_on_host(std::size_t bytes) {
  // The system would promise more than it has, and end the process when the pages are touched.
  if (host_bytes + bytes > host_memory_bytes()) return nullptr;
  void* memory = nullptr;
  if (posix_memalign(&memory, bytes >= kHugePage ? kHugePage : kStorageAlignment, bytes) != 0) return nullptr;
  if (bytes >= kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

}  // namespace

WithAllocator::WithAllocator(Allocate allocate)
    : allocate_(std::move(allocate)), previous_(std::exchange(callers_allocator, &allocate_)) {}

WithAllocator::~WithAllocator() { callers_allocator = previous_; }

std::shared_ptr<Storage> Storage::allocate(Device device, std::size_t bytes) {
  if (callers_allocator != nullptr) return std::make_shared<Storage>((*callers_allocator)(bytes));
  void* memory = device.is_cuda() ? kernels::cuda::allocate(bytes) : allocate_on_host(bytes);
  if (memory == nullptr) {
    const std::size_t available = device.is_cuda() ? kernels::cuda::free_bytes() : host_memory_bytes() - host_bytes;
    fail("{} needs {} MB more memory and has {} MB: use a smaller batch, image size or model, or fewer samples",
         device.name(), bytes / 1'000'000, available / 1'000'000);
  }
  bytes_on(device) += bytes;
  const auto release = [device, bytes](void* pointer) {
    device.is_cuda() ? kernels::cuda::release(pointer) : std::free(pointer);
    bytes_on(device) -= bytes;
  };
  return std::make_shared<Storage>(Storage{static_cast<std::byte*>(memory), std::shared_ptr<void>(memory, release)});
}

std::size_t allocated_bytes() { return host_bytes + gpu_bytes; }

}  // namespace infoflow

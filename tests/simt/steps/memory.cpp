#include "tests/simt/steps/memory.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <stdexcept>

namespace simt {
namespace {

using infoflow::kernels::View;

// Sizes by address. Tensors in other static objects may outlive it, so it is never destroyed.
std::map<std::uintptr_t, std::size_t>& allocations = *new std::map<std::uintptr_t, std::size_t>;

std::uintptr_t address_of(const void* memory) { return reinterpret_cast<std::uintptr_t>(memory); }

void protect(void* memory, std::size_t bytes, int rights) {
  const std::size_t into_page = address_of(memory) % getpagesize();
  if (mprotect(static_cast<std::byte*>(memory) - into_page, into_page + bytes, rights) != 0) std::abort();
}

std::size_t rounded_up(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

void* allocate(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  memset(memory, 0xff, bytes);
  ASAN_POISON_MEMORY_REGION(memory, rounded_up(bytes, getpagesize()));
  protect(memory, bytes, PROT_NONE);
  allocations[address_of(memory)] = bytes;
  return memory;
}

void release(void* memory) {
  const std::size_t bytes = allocations.extract(address_of(memory)).mapped();
  ASAN_UNPOISON_MEMORY_REGION(memory, rounded_up(bytes, getpagesize()));
  munmap(memory, bytes);
}

bool is_on_device(const View& view) {
  const auto next = allocations.upper_bound(address_of(view.data));
  if (next == allocations.begin()) return false;
  const auto& [begin, bytes] = *std::prev(next);
  return address_of(view.data) + view.bytes() <= begin + bytes;
}

Access::Access(std::vector<View> views) : views_(std::move(views)) {
  std::erase_if(views_, [](const View& view) { return !view; });
  if (!std::ranges::all_of(views_, is_on_device)) throw std::runtime_error("a view is not in the GPU's memory");
  for (const View& view : views_) {
    protect(view.data, view.bytes(), PROT_READ | PROT_WRITE);
    ASAN_UNPOISON_MEMORY_REGION(view.data, view.bytes());
  }
}

Access::~Access() {
  for (const View& view : views_) {
    ASAN_POISON_MEMORY_REGION(view.data, rounded_up(view.bytes(), 8));  // it marks eight bytes at a time
    protect(view.data, view.bytes(), PROT_NONE);
  }
}

}  // namespace simt

// Touching fresh memory costs a fault for each page, which takes several times as long as filling it.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace infoflow {

// For a string or a vector that is about to be filled. Its pages are fetched at once, and large where they can be.
template <class Container>
void reserve_pages(Container& container, std::size_t count) {
  constexpr std::size_t kLeastBytes = 1 << 20;  // smaller blocks are mostly reused
  const bool is_fresh = count > container.capacity();
  container.reserve(count);
  const std::size_t bytes = count * sizeof(*container.data());
  if (!is_fresh || bytes < kLeastBytes) return;
  const std::size_t into_page = reinterpret_cast<std::uintptr_t>(container.data()) % sysconf(_SC_PAGESIZE);
  for (const int advice : {MADV_HUGEPAGE, MADV_POPULATE_WRITE}) {
    madvise(reinterpret_cast<char*>(container.data()) - into_page, into_page + bytes, advice);
  }
}

}  // namespace infoflow

// Fixed partitions of work over OpenMP's threads. A given thread count always gives the same parts, and so the same
// bits.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/isa.h"
#include "kernels/view.h"

namespace infoflow::kernels::cpu {

// About the number of simple element operations that pays for waking a thread.
inline constexpr int kElementsPerThread = 16384;

// One part for each thread, with at least `grain` items in each.
INFOFLOW_HD int count_parts(int items, int grain = 1) {
  return std::clamp(items / std::max(grain, 1), 1, thread_count());
}

// Calls body(part, begin, end) for consecutive ranges of the items.
template <class Body>
void for_each_part(int items, int parts, const Body& body) {
#pragma omp parallel for schedule(static) if (parts > 1)
  for (int part = 0; part < parts; ++part) {
    body(part, static_cast<int>(std::int64_t{items} * part / parts),
         static_cast<int>(std::int64_t{items} * (part + 1) / parts));
  }
}

template <class Body>
void parallel_for(int items, int grain, const Body& body) {
  for_each_part(items, count_parts(items, grain), [&](int /*part*/, int begin, int end) {
    for (int item = begin; item < end; ++item) body(item);
  });
}

// For calls whose header has the whole computation, as items() and compute(item).
// Static, so that each instruction set keeps its own copy.
template <class Call>
static void run_each_item(const Call& call, int grain) {
  for_each_part(call.items(), count_parts(call.items(), grain), [&](int /*part*/, int begin, int end) {
    const Call local = call;  // so that the compiler knows that no store changes it
    for (int item = begin; item < end; ++item) local.compute(item);
  });
}

}  // namespace infoflow::kernels::cpu

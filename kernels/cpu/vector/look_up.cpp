#include "kernels/look_up.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {

template <>
void run(const LookUp& call) {
  const std::size_t bytes = call.out.bytes() / call.entries();
  parallel_for(call.entries(), kElementsPerThread / call.entry_size(), [&](int entry) {
    std::byte* to = call.out.as<std::byte>() + entry * bytes;
    const int source = call.source(entry);
    if (source < 0) {
      memset(to, 0xff, bytes);
    } else {
      memmove(to, call.table.as<std::byte>() + source * bytes, bytes);
    }
  });
}

template <>
void run(const ExampleIds& call) {
  run_each_item(call, 512);
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA

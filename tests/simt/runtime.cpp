// The emulated GPU's runtime for single kernels: its memory is the host's, and each launch runs at once.
#include "kernels/cuda/runtime.h"

#include <cstdlib>

#include "tests/kernels/rig.h"
#include "tests/simt/emulator.h"
#include "tests/simt/submit.h"

void simt::submit(const std::vector<infoflow::kernels::View>& /*views*/, const std::function<void()>& work) { work(); }

namespace infoflow {

std::vector<Machine> machines_under_test() {
  const auto emulated = [](const char* name, simt::Machine machine) {
    return Machine{name, kernels::Backend::cuda, [machine] {
                     simt::machine = machine;
                     return std::string();
                   }};
  };
  // Different sizes take the kernels' plans down different branches.
  return {emulated("emulated_large", {simt::Order::forward, 132, 227 << 10}),
          emulated("emulated_small", {simt::Order::reversed, 2, 99 << 10}),
          emulated("emulated_shuffled", {simt::Order::shuffled, 8, 163 << 10}),
          emulated("emulated_turing", {simt::Order::shuffled, 40, 64 << 10, 75})};
}

namespace kernels::cuda {

const GpuInfo& gpu() {
  static GpuInfo info;
  info.capability = simt::machine.capability;
  info.multiprocessors = simt::machine.multiprocessors;
  info.shared_bytes = simt::machine.shared_bytes;
  return info;
}

void* allocate(std::size_t bytes) { return std::malloc(bytes); }
void release(void* memory) noexcept { std::free(memory); }
void copy(void* to, const void* from, std::size_t bytes) { memcpy(to, from, bytes); }

}  // namespace kernels::cuda
}  // namespace infoflow

#include "kernels/cuda/runtime.h"
#include "tests/kernels/rig.h"

namespace infoflow {

std::vector<Machine> machines_under_test() {
  using kernels::cpu::Isa;
  std::vector<Machine> machines;
  // Each with another thread count, which changes how the work is cut.
  for (const auto& choice : {std::pair(Isa::portable, 1), std::pair(Isa::avx2, 3), std::pair(Isa::avx512, 2)}) {
    machines.push_back({std::string("cpu_") + name_of(choice.first), kernels::Backend::cpu, [choice] {
                          kernels::cpu::select_isa(choice.first);
                          kernels::cpu::set_thread_count(choice.second);
                          return std::string(
                              kernels::cpu::active_isa() == choice.first ? "" : "this CPU lacks the instructions");
                        }});
  }
  machines.push_back({"cuda", kernels::Backend::cuda, [] {
                        try {
                          kernels::cuda::open(0);
                          return std::string();
                        } catch (const std::runtime_error& error) {
                          return std::string(error.what());
                        }
                      }});
  return machines;
}

}  // namespace infoflow

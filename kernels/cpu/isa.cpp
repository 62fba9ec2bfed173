#include "kernels/cpu/isa.h"

#include <fmt/core.h>
#include <omp.h>

#include <cstdlib>
#include <stdexcept>
#include <string_view>

namespace infoflow::kernels::cpu {
namespace {

Isa requested_isa() {
  const char* request = std::getenv("INFOFLOW_ISA");
  if (request == nullptr) return best_isa();
  for (const Isa isa : {Isa::portable, Isa::avx2, Isa::avx512}) {
    if (std::string_view(request) == name_of(isa)) return std::min(isa, best_isa());
  }
  throw std::runtime_error(fmt::format("INFOFLOW_ISA is '{}', but must be portable, avx2 or avx512", request));
}

Isa& selected() {
  static Isa isa = requested_isa();
  return isa;
}

}  // namespace

const char* name_of(Isa isa) { return isa == Isa::avx512 ? "avx512" : isa == Isa::avx2 ? "avx2" : "portable"; }

Isa best_isa() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bf16") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq")) {
    return Isa::avx512;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return Isa::avx2;
#endif
  return Isa::portable;
}

Isa active_isa() { return selected(); }
void select_isa(Isa isa) { selected() = std::min(isa, best_isa()); }

int thread_count() { return omp_get_max_threads(); }
void set_thread_count(int threads) { omp_set_num_threads(threads); }

}  // namespace infoflow::kernels::cpu

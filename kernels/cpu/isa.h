// The CPU kernels are compiled once for each instruction set, and the best one is chosen at run time.
#pragma once

#include <cstdint>
#include <string>

namespace infoflow::kernels::cpu {

#ifdef __x86_64__
inline constexpr bool kBuiltForX86 = true;
#else
inline constexpr bool kBuiltForX86 = false;
#endif

// avx512 includes the bf16 instructions.
enum class Isa : std::uint8_t { portable, avx2, avx512 };

const char* name_of(Isa isa);
Isa best_isa();
// The best, unless the environment's INFOFLOW_ISA or `select_isa` asks for an older one.
Isa active_isa();
void select_isa(Isa isa);

int thread_count();
void set_thread_count(int threads);
std::string library_versions();

}  // namespace infoflow::kernels::cpu

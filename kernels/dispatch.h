// A kernel call is a plain struct: a `name`, its arguments, and `views(visit)`, which lists the memory it touches.
// Each back end specialises `run` for it. A call with a `workspace` member also specialises `workspace_floats`.
// Kernels never allocate or synchronise.
#pragma once

#include <cstdint>

#include "kernels/cpu/isa.h"
#include "kernels/view.h"

namespace infoflow::kernels {

enum class Backend : std::uint8_t { cpu, cuda };

#ifdef INFOFLOW_WITH_CUDA
inline constexpr bool kBuiltWithCuda = true;
#else
inline constexpr bool kBuiltWithCuda = false;
#endif

template <class Call>
concept NeedsWorkspace = requires(Call call) { call.workspace; };

#define INFOFLOW_DECLARE_BACKEND(backend)          \
  namespace backend {                              \
  template <class Call>                            \
  void run(const Call& call);                      \
  template <class Call>                            \
  std::int64_t workspace_floats(const Call& call); \
  }
INFOFLOW_DECLARE_BACKEND(cuda)
INFOFLOW_DECLARE_BACKEND(cpu::portable)
INFOFLOW_DECLARE_BACKEND(cpu::avx2)
INFOFLOW_DECLARE_BACKEND(cpu::avx512)
#undef INFOFLOW_DECLARE_BACKEND

#define INFOFLOW_DISPATCH(function, backend, call)                                 \
  if constexpr (kBuiltWithCuda) {                                                  \
    if ((backend) == Backend::cuda) return cuda::function(call);                   \
  }                                                                                \
  if constexpr (cpu::kBuiltForX86) {                                               \
    if (cpu::active_isa() == cpu::Isa::avx512) return cpu::avx512::function(call); \
    if (cpu::active_isa() == cpu::Isa::avx2) return cpu::avx2::function(call);     \
  }                                                                                \
  return cpu::portable::function(call)

template <class Call>
void run_on([[maybe_unused]] Backend backend, const Call& call) {
  INFOFLOW_DISPATCH(run, backend, call);
}

// How many floats `call.workspace` must hold. It depends on the call's shapes, types and options, not on its data.
template <class Call>
std::int64_t workspace_floats_on([[maybe_unused]] Backend backend, const Call& call) {
  INFOFLOW_DISPATCH(workspace_floats, backend, call);
}
#undef INFOFLOW_DISPATCH

}  // namespace infoflow::kernels

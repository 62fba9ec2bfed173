// The one rank of a build without MPI.
#include <stdexcept>

#include "kernels/ranks.h"

namespace infoflow::kernels {

const Ranks& ranks() {
  static constexpr Ranks kAlone;
  return kAlone;
}

void join_ranks() {
  throw std::runtime_error(
      "several processes were started, and this build has no MPI: install it and build again, or add --alone");
}
void leave_ranks(int /*exit_status*/) {}
std::int64_t largest_of_ranks(std::int64_t value) { return value; }
void copy_from_first_rank(void* /*bytes*/, int /*count*/) {}
void cpu::sum_over_ranks(float* /*values*/, int /*count*/) {}

}  // namespace infoflow::kernels

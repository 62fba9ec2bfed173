// The processes that train one model together. MPI starts them. Without it, a process is rank 0 of 1.
#pragma once

#include <cstdint>

#include "kernels/view.h"

namespace infoflow::kernels {

struct Ranks {
  int rank = 0, count = 1;
  int local_rank = 0;  // among those on this machine
};

const Ranks& ranks();
// Starts MPI. Throws in a build without it.
void join_ranks();
// After a failure this ends the other ranks too, which would otherwise wait for ever.
void leave_ranks(int exit_status);

// All ranks must call these two. The first also makes them wait for each other.
std::int64_t largest_of_ranks(std::int64_t value);
void copy_from_first_rank(void* bytes, int count);

// Replaces fp32 values by their mean over the ranks: through NCCL on GPUs, and MPI on CPUs.
struct AverageOverRanks {
  static constexpr const char* name = "average_over_ranks";
  Out values;
  Out turn;  // shared by all such calls of a step, so that they keep one order on every rank

  void views(auto&& visit) { visit(values, turn); }
};

namespace cpu {
void sum_over_ranks(float* values, int count);
}

}  // namespace infoflow::kernels

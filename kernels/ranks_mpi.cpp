// MPI's default error handler ends the whole job, so no status is checked here.
#include <mpi.h>

#include "kernels/ranks.h"

namespace infoflow::kernels {
namespace {

Ranks joined;
bool has_joined = false;

}  // namespace

const Ranks& ranks() { return joined; }

void join_ranks() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  has_joined = true;
  MPI_Comm_rank(MPI_COMM_WORLD, &joined.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &joined.count);
  MPI_Comm machine{};
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, joined.rank, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &joined.local_rank);
  MPI_Comm_free(&machine);
}

void leave_ranks(int exit_status) {
  if (!has_joined) return;
  exit_status == 0 ? MPI_Finalize() : MPI_Abort(MPI_COMM_WORLD, exit_status);
}

std::int64_t largest_of_ranks(std::int64_t value) {
  if (has_joined) MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
  return value;
}

void copy_from_first_rank(void* bytes, int count) {
  if (has_joined) MPI_Bcast(bytes, count, MPI_BYTE, 0, MPI_COMM_WORLD);
}

void cpu::sum_over_ranks(float* values, int count) {
  if (has_joined) MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

}  // namespace infoflow::kernels

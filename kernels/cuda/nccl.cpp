#include <fmt/core.h>
#ifdef INFOFLOW_WITH_NCCL
#include <nccl.h>
#endif

#include <stdexcept>

#include "kernels/cuda/context.h"
#include "kernels/dispatch.h"
#include "kernels/ranks.h"

namespace infoflow::kernels::cuda {

#ifdef INFOFLOW_WITH_NCCL
namespace {

void check(ncclResult_t status, const char* action) {
  if (status == ncclSuccess) return;
  throw std::runtime_error(fmt::format("NCCL failed {}: {}. Each rank needs its own GPU; NCCL_DEBUG=WARN says more",
                                       action, ncclGetErrorString(status)));
}

// Made in a step's first run, which is never captured. Lives as long as the process, like cuDNN's handle.
ncclComm_t communicator() {
  static ncclComm* const instance = [] {
    ncclUniqueId id{};
    if (ranks().rank == 0) check(ncclGetUniqueId(&id), "starting");
    copy_from_first_rank(&id, sizeof(id));
    ncclComm_t created = nullptr;
    check(ncclCommInitRank(&created, ranks().count, id, ranks().rank), "connecting the ranks");
    return created;
  }();
  return instance;
}

}  // namespace

template <>
void run(const AverageOverRanks& call) {
  check(ncclAllReduce(call.values.data, call.values.data, call.values.count, ncclFloat32, ncclAvg, communicator(),
                      stream()),
        "averaging gradients");
}
#else
template <>
void run(const AverageOverRanks& /*call*/) {
  throw std::runtime_error("this build has no NCCL, which several GPUs need: install it, and build again");
}
#endif

}  // namespace infoflow::kernels::cuda

#include <fmt/core.h>
#ifdef INFOFLOW_WITH_NCCL
#include <nccl.h>
#endif

#include <stdexcept>

#include "kernels/cuda/context.h"
#include "kernels/cuda/late_library.h"
#include "kernels/dispatch.h"
#include "kernels/ranks.h"

namespace infoflow::kernels::cuda {

#ifdef INFOFLOW_WITH_NCCL
namespace {

struct Functions {
  LateLibrary library{"nccl", NCCL_MAJOR};
  INFOFLOW_LATE_FUNCTION(ncclGetErrorString);
  INFOFLOW_LATE_FUNCTION(ncclGetUniqueId);
  INFOFLOW_LATE_FUNCTION(ncclCommInitRank);
  INFOFLOW_LATE_FUNCTION(ncclAllReduce);
};

const Functions& nccl() {
  static const Functions kFunctions;
  return kFunctions;
}

void check(ncclResult_t status, const char* action) {
  if (status == ncclSuccess) return;
  throw std::runtime_error(fmt::format("NCCL failed {}: {}. Each rank needs its own GPU; NCCL_DEBUG=WARN says more",
                                       action, nccl().ncclGetErrorString(status)));
}

// Made in a step's first run, which is never captured. Lives as long as the process, like cuDNN's handle.
ncclComm_t communicator() {
  static ncclComm* const instance = [] {
    ncclUniqueId id{};
    if (ranks().rank == 0) check(nccl().ncclGetUniqueId(&id), "starting");
    copy_from_first_rank(&id, sizeof(id));
    ncclComm_t created = nullptr;
    check(nccl().ncclCommInitRank(&created, ranks().count, id, ranks().rank), "connecting the ranks");
    return created;
  }();
  return instance;
}

}  // namespace

template <>
void run(const AverageOverRanks& call) {
  check(nccl().ncclAllReduce(call.values.data, call.values.data, call.values.count, ncclFloat32, ncclAvg,
                             communicator(), stream()),
        "averaging gradients");
}
#else
template <>
void run(const AverageOverRanks& /*call*/) {
  throw std::runtime_error("this build has no NCCL, which several GPUs need: install it, and build again");
}
#endif

}  // namespace infoflow::kernels::cuda

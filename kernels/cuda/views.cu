#include "kernels/views.h"

#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {

template <>
void run(const PlanViews& call) {
  launch_each_item(call);
}

template <>
std::int64_t workspace_floats(const RenderViews& /*call*/) {
  return 0;
}

template <>
void run(const RenderViews& call) {
  launch_each_item(call);
}

}  // namespace infoflow::kernels::cuda

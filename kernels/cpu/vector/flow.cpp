// A CPU gains nothing from one launch. This is what a GPU's is checked against.
#include "kernels/flow.h"

#include "kernels/dispatch.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

template <class Call>
void run_with(Call call, const Out& workspace) {
  call.workspace = workspace;
  run(call);
}

}  // namespace

template <>
std::int64_t workspace_floats(const FlowForward& call) {
  return std::max(workspace_floats(call.critic), workspace_floats(call.bound));
}

template <>
void run(const FlowForward& call) {
  run(call.draw);
  run(call.x);
  run(call.z);
  run_with(call.critic, call.workspace);
  run_with(call.bound, call.workspace);
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA

#include "ifm/flow/one_launch.h"

#include "engine/launch.h"
#include "kernels/flow.h"
#include "kernels/untried.h"

namespace infoflow {
namespace {

using Launches = std::vector<std::unique_ptr<Launch>>;

// A flow's calls, in the order that they are recorded.
enum Place : std::uint8_t { kDraw, kX, kZ, kPack, kCritic, kBound, kCalls };

template <class Call>
bool read_call(const Launches& launches, Place place, Call& call) {
  const auto* found = dynamic_cast<const LaunchOf<Call>*>(launches[launches.size() - kCalls + place].get());
  if (found != nullptr) call = found->call();
  return found != nullptr;
}

bool is_one_chain(const kernels::FlowForward& flow) {
  return flow.x.positions.data == flow.draw.joint.data && flow.z.positions.data == flow.draw.pairs.data &&
         flow.critic.x.data == flow.x.features.data && flow.critic.z.data == flow.z.features.data &&
         flow.bound.scores.data == flow.critic.scores.data;
}

}  // namespace

void join_latest_flow() {
  Recording* recording = Recording::current();
  if (recording == nullptr || !recording->device.is_cuda() || !kernels::uses_untried_kernels()) return;
  Launches& launches = recording->launches;
  kernels::FlowForward flow;
  kernels::CriticPack pack;
  const bool is_flow = launches.size() >= kCalls && read_call(launches, kDraw, flow.draw) &&
                       read_call(launches, kX, flow.x) && read_call(launches, kZ, flow.z) &&
                       read_call(launches, kPack, pack) && read_call(launches, kCritic, flow.critic) &&
                       read_call(launches, kBound, flow.bound);
  if (!is_flow || !is_one_chain(flow)) return;

  launches.resize(launches.size() - kCalls);
  flow.critic.workspace = flow.bound.workspace = {};
  flow.arrivals = Tensor::zeros({}, DType::i32, recording->device).out();  // the recording keeps it
  // Packing reads only the weights, so in a graph it is over long before the maps are there.
  launch(recording->device, pack);
  launch(recording->device, flow);
}

}  // namespace infoflow

// A flow's whole forward pass as one call: it draws positions, samples two maps there, scores the pairs and takes the
// bound. It writes all that those five calls would, so their backward passes follow it as they are.
#pragma once

#include "kernels/critic.h"
#include "kernels/objective.h"
#include "kernels/sample.h"

namespace infoflow::kernels {

struct FlowForward {
  static constexpr const char* name = "flow_forward";
  // Each reads what those before it write. They have no workspaces of their own.
  DrawPositions draw;
  SampleForward x, z;
  CriticForward critic;
  BoundForward bound;
  Out arrivals;  // an i32 that is zero before and after
  Out workspace;

  void views(auto&& visit) {
    draw.views(visit);
    x.views(visit);
    z.views(visit);
    critic.views(visit);
    bound.views(visit);
    visit(arrivals, workspace);
  }
  void own_buffers(auto&& visit) { critic.own_buffers(visit); }
  double flops() const { return critic.flops(); }
  std::size_t bytes() const { return x.bytes() + z.bytes() + critic.packed.bytes() + critic.activations.bytes(); }
};

}  // namespace infoflow::kernels

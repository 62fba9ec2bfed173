// Joining a flow's forward calls, which on a GPU take less time than their launches do.
#pragma once

namespace infoflow {

// If a GPU's step is being recorded with the untried kernels, and its latest calls are a flow with a fused critic, one
// call takes the place of five.
void join_latest_flow();

}  // namespace infoflow

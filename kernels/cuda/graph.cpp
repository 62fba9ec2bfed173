// Builds a CUDA Graph with exactly the tasks' dependencies, by resetting one capturing stream's frontier.
#include <algorithm>

#include "kernels/cuda/context.h"

namespace infoflow::kernels::cuda {
namespace {

using Nodes = std::vector<cudaGraphNode_t>;

Nodes frontier() {
  cudaStreamCaptureStatus status{};
  const cudaGraphNode_t* nodes = nullptr;
  const cudaGraphEdgeData* edges = nullptr;
  std::size_t count = 0;
  check(cudaStreamGetCaptureInfo(stream(), &status, nullptr, nullptr, &nodes, &edges, &count), "reading a capture");
  return {nodes, nodes + count};
}

void capture_tasks(const std::vector<GraphTask>& tasks) {
  std::vector<Nodes> last_nodes;
  for (const GraphTask& task : tasks) {
    // A graph's roots start one by one, microseconds apart, so only the first task is one.
    Nodes before = task.after.empty() && !last_nodes.empty() ? last_nodes[0] : Nodes{};
    for (const int earlier : task.after) {
      before.insert(before.end(), last_nodes[earlier].begin(), last_nodes[earlier].end());
    }
    // A task that launches nothing passes on the nodes before it, and a graph may not have an edge twice.
    std::ranges::sort(before);
    before.erase(std::unique(before.begin(), before.end()), before.end());
    check(cudaStreamUpdateCaptureDependencies(stream(), before.data(), nullptr, before.size(),
                                              cudaStreamSetCaptureDependencies),
          "ordering a capture");
    task.enqueue();
    last_nodes.push_back(frontier());
  }
}

}  // namespace

std::function<void()> capture_graph(const std::vector<GraphTask>& tasks) {
  const CaptureStream on_own_stream;
  cudaGraph_t captured = nullptr;
  check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeThreadLocal), "starting a capture");
  try {
    capture_tasks(tasks);
  } catch (...) {
    if (cudaStreamEndCapture(stream(), &captured) == cudaSuccess) cudaGraphDestroy(captured);
    throw;
  }
  check(cudaStreamEndCapture(stream(), &captured), "ending a capture");
  const std::shared_ptr<CUgraph_st> graph(captured, cudaGraphDestroy);
  cudaGraphExec_t instantiated = nullptr;
  check(cudaGraphInstantiate(&instantiated, captured, 0), "instantiating a graph");
  const std::shared_ptr<CUgraphExec_st> executable(instantiated, cudaGraphExecDestroy);
  return [executable] { check(cudaGraphLaunch(executable.get(), stream()), "launching a graph"); };
}

}  // namespace infoflow::kernels::cuda

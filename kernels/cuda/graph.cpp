// Builds a CUDA Graph with exactly the tasks' dependencies, by resetting one capturing stream's frontier.
#include <algorithm>
#include <cstdlib>
#include <unordered_set>

#include "kernels/cuda/context.h"

#if CUDART_VERSION < 13000  // CUDA 13 gave the versions with edge data the plain names.
#undef cudaStreamGetCaptureInfo
#undef cudaStreamUpdateCaptureDependencies
#define cudaStreamGetCaptureInfo cudaStreamGetCaptureInfo_v3
#define cudaStreamUpdateCaptureDependencies cudaStreamUpdateCaptureDependencies_v2
#define cudaGraphGetEdges cudaGraphGetEdges_v2
#define cudaGraphAddDependencies cudaGraphAddDependencies_v2
#define cudaGraphRemoveDependencies cudaGraphRemoveDependencies_v2
#endif

namespace infoflow::kernels::cuda {
namespace {

using Nodes = std::vector<cudaGraphNode_t>;

std::unordered_set<cudaGraphNode_t>* own_kernels = nullptr;  // set while capturing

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
    Nodes before;
    for (const int earlier : task.after) before.insert(before.end(), last_nodes[earlier].begin(), last_nodes[earlier].end());
    check(cudaStreamUpdateCaptureDependencies(stream(), before.data(), nullptr, before.size(),
                                              cudaStreamSetCaptureDependencies),
          "ordering a capture");
    task.enqueue();
    last_nodes.push_back(frontier());
  }
}

// From sm_90, a kernel can be set up while its predecessor still runs, and wait for it in `await_inputs`.
void overlap_launches(cudaGraph_t graph, const std::unordered_set<cudaGraphNode_t>& kernels) {
  const int mode = std::getenv("X_PDL") ? std::atoi(std::getenv("X_PDL")) : 0;
  if (mode == 0) return;
  std::size_t count = 0;
  check(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &count), "counting a graph's edges");
  if (count == 0) return;
  Nodes from(count);
  Nodes to(count);
  std::vector<cudaGraphEdgeData> data(count);
  check(cudaGraphGetEdges(graph, from.data(), to.data(), data.data(), &count), "reading a graph's edges");
  cudaGraphEdgeData early{};
  early.from_port = cudaGraphKernelNodePortProgrammatic;
  early.type = cudaGraphDependencyTypeProgrammatic;
  for (std::size_t edge = 0; edge < count; ++edge) {
    if (!kernels.contains(from[edge]) || !kernels.contains(to[edge])) continue;
    if (mode <= 2 && std::count(to.begin(), to.end(), to[edge]) > 1) continue;
    if (mode == 1 && std::count(from.begin(), from.end(), from[edge]) > 1) continue;
    check(cudaGraphRemoveDependencies(graph, &from[edge], &to[edge], &data[edge], 1), "removing an edge");
    check(cudaGraphAddDependencies(graph, &from[edge], &to[edge], &early, 1), "adding an edge");
  }
}

}  // namespace

void note_own_kernel() {
  if (own_kernels != nullptr) own_kernels->insert(frontier().at(0));
}

std::function<void()> capture_graph(const std::vector<GraphTask>& tasks) {
  std::unordered_set<cudaGraphNode_t> kernels;
  cudaGraph_t captured = nullptr;
  const auto end_capture = [&] {
    own_kernels = nullptr;
    return cudaStreamEndCapture(stream(), &captured);
  };
  check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeThreadLocal), "starting a capture");
  own_kernels = &kernels;
  try {
    capture_tasks(tasks);
  } catch (...) {
    if (end_capture() == cudaSuccess) cudaGraphDestroy(captured);
    throw;
  }
  check(end_capture(), "ending a capture");
  const std::shared_ptr<CUgraph_st> graph(captured, cudaGraphDestroy);
  if (gpu().capability >= 90) overlap_launches(captured, kernels);

  cudaGraphExec_t instantiated = nullptr;
  check(cudaGraphInstantiate(&instantiated, captured, 0), "instantiating a graph");
  const std::shared_ptr<CUgraphExec_st> executable(instantiated, cudaGraphExecDestroy);
  return [executable] { check(cudaGraphLaunch(executable.get(), stream()), "launching a graph"); };
}

}  // namespace infoflow::kernels::cuda

#include "tests/simt/steps/queues.h"

#include <algorithm>
#include <map>
#include <random>
#include <stdexcept>

#include "kernels/cuda/stream.h"
#include "tests/simt/faults.h"

void CUstream_st::add(std::function<void()> work) {
  waiting.push_back(std::move(work));
  ++queued;
  if (simt::copies_are_early && this != infoflow::kernels::cuda::stream()) run_until(queued);
}

void CUstream_st::run_until(std::int64_t count) {
  for (; done < count; ++done) {
    try {
      if (simt::failure.empty()) waiting.front()();
    } catch (const std::runtime_error& error) {
      simt::failure = error.what();
    }
    waiting.pop_front();
  }
}

void CUevent_st::wait() const {
  if (stream != nullptr) stream->run_until(count);
}

CUgraphExec_st::CUgraphExec_st(const CUgraph_st& graph) : followers(graph.nodes.size()) {
  std::map<const CUgraphNode_st*, int> indexes;
  for (const CUgraphNode_st& node : graph.nodes) {
    const auto index = static_cast<int>(work.size());
    indexes[&node] = index;
    work.push_back(node.work);
    for (const CUgraphNode_st* earlier : node.after) {
      followers[indexes.at(earlier)].push_back(index);
      if (simt::planted_fault == simt::Fault::graph_loses_edges) break;
    }
  }
}

void CUgraphExec_st::run() const {
  static std::mt19937 random(3);
  static bool is_random = true;
  is_random = !is_random;
  std::vector<int> unfinished_before(work.size());
  for (const std::vector<int>& some : followers) {
    for (const int follower : some) ++unfinished_before[follower];
  }
  std::vector<int> ready;
  for (int node = 0; node < std::ssize(work); ++node) {
    if (unfinished_before[node] == 0) ready.push_back(node);
  }
  while (!ready.empty()) {
    const auto chosen = is_random ? ready.begin() + random() % ready.size() : std::ranges::max_element(ready);
    const int node = *chosen;
    ready.erase(chosen);
    work[node]();
    for (const int follower : followers[node]) {
      if (--unfinished_before[follower] == 0) ready.push_back(follower);
    }
  }
}

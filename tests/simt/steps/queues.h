// The emulated GPU's streams, events and graphs, under the names that CUDA's header leaves undefined.
// Work runs as late as it may, which is when the host or another stream waits for it.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

struct CUstream_st {
  std::deque<std::function<void()>> waiting;
  std::int64_t queued = 0, done = 0;

  void add(std::function<void()> work);
  void run_until(std::int64_t count);
};

struct CUevent_st {
  CUstream_st* stream = nullptr;  // null until it is recorded
  std::int64_t count = 0;

  void wait() const;
};

struct CUgraphNode_st {
  std::function<void()> work;
  std::vector<CUgraphNode_st*> after;
};

struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;
  std::vector<CUgraphNode_st*> frontier;  // of the capture
};

struct CUgraphExec_st {
  std::vector<std::function<void()>> work;
  std::vector<std::vector<int>> followers;

  explicit CUgraphExec_st(const CUgraph_st& graph);
  // In an order that the edges allow: in turn, the latest ready node first, and at random.
  void run() const;
};

namespace simt {

// Streams other than the one that runs the kernels then run their work as early as it may, instead.
inline bool copies_are_early = false;
// Why queued work has failed. From then on, as on a GPU, nothing runs and each wait reports it.
inline std::string failure;

}  // namespace simt

// A step that is recorded once and replayed: as one CUDA Graph on a GPU, and with no allocation on a CPU.
#pragma once

#include <functional>

#include "engine/recording.h"

namespace infoflow {

class Program {
 public:
  // Calls `step` once, and runs none of its kernels. Whatever should differ between runs must live in tensors.
  // Tensors that `step` makes and leaves behind hold the results of the latest run.
  // Without `use_graph`, a GPU gets each kernel by itself, inside its NVTX range.
  Program(Device device, const std::function<void()>& step, bool use_graph = true);

  // On a GPU this only queues the work.
  void run();
  // Runs once, launch by launch, and returns the seconds of each.
  std::vector<double> run_timed();

  const std::vector<std::unique_ptr<Launch>>& launches() const { return launches_; }
  std::size_t arena_bytes() const { return arena_bytes_; }

 private:
  Device device_;
  bool use_graph_;
  std::vector<std::unique_ptr<Launch>> launches_;
  std::vector<std::vector<int>> waits_for_;
  std::unordered_set<std::shared_ptr<Storage>> storages_;
  std::size_t arena_bytes_ = 0;
  bool has_run_ = false;
  std::function<void()> graph_;
};

}  // namespace infoflow

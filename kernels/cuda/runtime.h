// The GPU as the engine sees it, free of CUDA's headers. A process uses one GPU, and one stream at a time.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace infoflow::kernels::cuda {

struct GpuInfo {
  std::string name;
  int index = 0;
  int capability = 0;  // 90 for sm_90
  int multiprocessors = 0;
  int shared_bytes = 0;  // the most that a block may ask for
  std::size_t memory_bytes = 0;

  // And tf32, which came with it.
  bool has_bf16() const { return capability >= 80; }
};

// Selects the GPU. Throws std::runtime_error with the reason if it cannot be used.
const GpuInfo& open(int index);
const GpuInfo& gpu();
// Throws like `open` if there is none.
int count_gpus();
std::string library_versions();

// Returns null when the memory is not there.
void* allocate(std::size_t bytes);
void release(void* memory) noexcept;
std::size_t free_bytes();
// In either direction, after all queued work. Returns when the copy is complete.
void copy(void* to, const void* from, std::size_t bytes);
void queue_device_copy(void* to, const void* from, std::size_t bytes);
void synchronize();

// The GPU time of each piece of work, in seconds, when they are queued in order.
std::vector<double> time_each(const std::vector<std::function<void()>>& work);

// NVTX ranges, for Nsight.
void push_range(const char* name);
void pop_range();

struct GraphTask {
  std::function<void()> enqueue;
  std::vector<int> after;  // earlier tasks that must finish first
};

// Captures the tasks as one CUDA Graph, in which independent tasks may overlap. Returns its launcher.
std::function<void()> capture_graph(const std::vector<GraphTask>& tasks);

}  // namespace infoflow::kernels::cuda

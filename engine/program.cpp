#include "engine/program.h"

#include <chrono>

#include "engine/fusion.h"
#include "engine/planning.h"
#include "kernels/cuda/runtime.h"

namespace infoflow {
namespace {

// Overlapping launches keeps more temporaries alive. A step this large fills the GPU without it.
constexpr std::size_t kLargestOverlappedArena = std::size_t{4} << 30;

void run_in_range(const Launch& launch) {
  kernels::cuda::push_range(launch.name.c_str());
  launch.run();
  kernels::cuda::pop_range();
}

}  // namespace

Program::Program(Device device, const std::function<void()>& step, bool use_graph)
    : device_(device), use_graph_(use_graph && device.is_cuda()) {
  Recording recording(device);
  step();
  fuse_launches(recording);
  const auto count = static_cast<int>(recording.launches.size());
  LaunchOrder order = use_graph_ ? LaunchOrder::by_data(recording) : LaunchOrder::sequential(count);
  MemoryPlan plan(recording, order);
  if (use_graph_ && plan.bytes > kLargestOverlappedArena) {
    order = LaunchOrder::sequential(count);
    plan = MemoryPlan(recording, order);
  }
  plan.bind(recording);
  for (int index = 0; index < count; ++index) waits_for_.push_back(order.waits_for(index));
  launches_ = std::move(recording.launches);
  storages_ = std::move(recording.kept);
  arena_bytes_ = plan.bytes;
}

void Program::run() {
  // The first run is never captured: libraries load their kernels in it.
  if (!use_graph_ || !has_run_) {
    for (const auto& launch : launches_) run_in_range(*launch);
    has_run_ = true;
    return;
  }
  if (!graph_) {
    std::vector<kernels::cuda::GraphTask> tasks;
    tasks.reserve(launches_.size());
    for (std::size_t index = 0; index < launches_.size(); ++index) {
      tasks.push_back({[&launch = *launches_[index]] { run_in_range(launch); }, waits_for_[index]});
    }
    graph_ = kernels::cuda::capture_graph(tasks);
  }
  graph_();
}

std::vector<double> Program::run_timed() {
  std::vector<std::function<void()>> work;
  work.reserve(launches_.size());
  for (const auto& launch : launches_) work.emplace_back([&launch] { run_in_range(*launch); });
  if (device_.is_cuda()) return kernels::cuda::time_each(work);
  std::vector<double> seconds;
  for (const auto& piece : work) {
    const auto start = std::chrono::steady_clock::now();
    piece();
    seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return seconds;
}

}  // namespace infoflow

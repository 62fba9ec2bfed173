#include "engine/profile.h"

#include <algorithm>
#include <chrono>

#include "engine/ops.h"
#include "kernels/cpu/copy.h"
#include "kernels/cuda/runtime.h"

namespace infoflow {
namespace {

constexpr int kRounds = 5;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double time_repeats(const std::function<void()>& work, Device device, int repeats) {
  device.synchronize();
  const auto start = std::chrono::steady_clock::now();
  for (int repeat = 0; repeat < repeats; ++repeat) work();
  device.synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats;
}

double median_time(const std::function<void()>& work, Device device, double round_seconds) {
  // Work that outlasts a round is steady enough with fewer repeats.
  const bool is_slow = !device.is_cuda() && time_repeats(work, device, 1) > round_seconds &&
                       time_repeats(work, device, 1) > round_seconds;
  if (!is_slow) time_repeats(work, device, 3);
  const int repeats = is_slow ? 1 : static_cast<int>(round_seconds / time_repeats(work, device, 2)) + 1;
  std::vector<double> rounds(is_slow ? 3 : kRounds);
  for (double& round : rounds) round = time_repeats(work, device, repeats);
  return median(rounds);
}

double time_in_graph(const Launch& launch, Device device) {
  constexpr int kRepeats = 16;
  std::vector<kernels::cuda::GraphTask> tasks(kRepeats, {[&] { launch.run(); }});
  for (int index = 1; index < kRepeats; ++index) tasks[index].after = {index - 1};
  return median_time(kernels::cuda::capture_graph(tasks), device, 1e-3) / kRepeats;
}

}  // namespace

std::vector<LaunchTime> label_times(const Program& program, const std::vector<double>& seconds) {
  std::vector<LaunchTime> times;
  for (const auto& launch : program.launches()) {
    times.push_back(
        {.name = launch->name, .seconds = seconds[times.size()], .flops = launch->flops, .bytes = launch->bytes});
  }
  return times;
}

double time_program(Program& program, Device device, double round_seconds) {
  return median_time([&] { program.run(); }, device, round_seconds);
}

std::vector<LaunchTime> time_launches(Program& program, Device device, const std::string& filter) {
  std::vector<std::vector<double>> rounds(device.is_cuda() ? 1 : 3 * kRounds);
  for (std::vector<double>& round : rounds) round = program.run_timed();
  std::vector<double> seconds;
  for (const auto& launch : program.launches()) {
    std::vector<double> samples(rounds.size());
    std::ranges::transform(rounds, samples.begin(),
                           [&](const std::vector<double>& round) { return round[seconds.size()]; });
    const bool wanted = launch->name.find(filter) != std::string::npos;
    seconds.push_back(device.is_cuda() && wanted ? time_in_graph(*launch, device) : median(samples));
  }
  std::vector<LaunchTime> times = label_times(program, seconds);
  std::erase_if(times, [&](const LaunchTime& time) { return time.name.find(filter) == std::string::npos; });
  return times;
}

double copy_bandwidth(Device device) {
  constexpr int kBytes = 256 << 20;
  const Tensor from = random_uniform({.device = device}, {kBytes / 4}, 0.0F, 1.0F);
  const Tensor to = Tensor::empty(from.shape(), DType::f32, device);
  const auto copy = [&] {
    if (device.is_cuda()) return kernels::cuda::queue_device_copy(to.out().data, from.in().data, kBytes);
    kernels::cpu::parallel_copy(to.out().data, from.in().data, kBytes);
  };
  return 2.0 * kBytes / median_time(copy, device, 0.02);
}

double matrix_rate(const Target& target) {
  const int side = target.device.is_cuda() ? (target.dtype == DType::bf16 ? 8192 : 4096) : 2048;
  const Tensor x = random_uniform({.device = target.device}, {side, side}, -1.0F, 1.0F, target.dtype);
  const Tensor weight = random_uniform({.random = {1}, .device = target.device}, {side, side}, -1.0F, 1.0F);
  Program product(target.device, [&] { linear(x, weight); });
  const LaunchTime time = time_launches(product, target.device, "gemm").at(0);
  return time.flops / time.seconds;
}

}  // namespace infoflow

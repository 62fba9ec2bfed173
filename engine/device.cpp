#include "engine/device.h"

#include <charconv>

#include "engine/error.h"
#include "kernels/cuda/runtime.h"
#include "kernels/ranks.h"

namespace infoflow {
namespace {

// Negative if the name leaves it open.
int gpu_index(const std::string& name) {
  int index = -1;
  if (name == "auto" || name == "cuda") return index;
  const char* end = name.data() + name.size();
  const bool parsed = name.starts_with("cuda:") && std::from_chars(name.data() + 5, end, index).ptr == end;
  require<UsageError>(parsed && index >= 0, "--device must be auto, cpu, cuda or cuda:I, not '{}'", name);
  return index;
}

}  // namespace

Device Device::cuda(int index) {
  kernels::cuda::open(index);
  return {kernels::Backend::cuda};
}

std::string Device::name() const { return is_cuda() ? fmt::format("cuda:{}", kernels::cuda::gpu().index) : "cpu"; }

std::string Device::description() const {
  if (is_cuda()) {
    return fmt::format("{} ({}, sm_{})", name(), kernels::cuda::gpu().name, kernels::cuda::gpu().capability);
  }
  const int threads = kernels::cpu::thread_count();
  return fmt::format("cpu ({} thread{}, {})", threads, threads == 1 ? "" : "s", name_of(kernels::cpu::active_isa()));
}

void Device::synchronize() const {
  if (is_cuda()) kernels::cuda::synchronize();
}

Target Target::choose(const std::string& device, const std::string& precision) {
  require<UsageError>(precision == "auto" || precision == "fp32" || precision == "tf32" || precision == "bf16",
                      "--precision must be auto, fp32, tf32 or bf16, not '{}'", precision);
  Target target;
  if (device != "cpu") {
    const int index = gpu_index(device);
    try {
      target.device = Device::cuda(index >= 0 ? index : kernels::ranks().local_rank % kernels::cuda::count_gpus());
    } catch (const std::runtime_error& error) {
      require(device == "auto", "cannot use --device {}: {}. --device cpu needs no GPU", device, error.what());
      target.why_not_gpu = error.what();
    }
  }
  target.device.tf32 = precision == "tf32";
  require<UsageError>(!target.device.tf32 || target.device.is_cuda(),
                      "--precision tf32 needs a GPU: on a CPU use fp32 or bf16");
  const bool has_fast_bf16 = target.device.is_cuda() || kernels::cpu::active_isa() == kernels::cpu::Isa::avx512;
  if (precision == "bf16" || (precision == "auto" && has_fast_bf16)) target.dtype = DType::bf16;
  return target;
}

std::string Target::precision() const { return dtype == DType::bf16 ? "bf16" : device.tf32 ? "tf32" : "fp32"; }

std::string Target::description() const {
  const std::string text = fmt::format("{} in {}", device.description(), precision());
  return why_not_gpu.empty() ? text : fmt::format("{}; not a GPU because {}", text, why_not_gpu);
}

}  // namespace infoflow

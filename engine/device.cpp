#include "engine/device.h"

#include <charconv>
#include <cstdlib>

#include "engine/error.h"
#include "kernels/cuda/runtime.h"
#include "kernels/ranks.h"
#include "kernels/untried.h"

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

// A process that trains alone has not joined MPI, so its launcher's word is taken. Slurm's comes last, since the
// processes of an mpirun inside a batch job inherit one value of it.
int local_rank() {
  if (kernels::ranks().count > 1) return kernels::ranks().local_rank;
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "MV2_COMM_WORLD_LOCAL_RANK",
                           "PALS_LOCAL_RANKID", "SLURM_LOCALID"}) {
    if (const char* value = std::getenv(name)) return std::max(0, std::atoi(value));
  }
  return 0;
}

// What the least able of the ranks can do.
struct Agreement {
  int rank_without_gpu = -1;  // negative if each has one
  bool cpus_have_fast_bf16 = false, gpus_have_bf16 = false;
};

// Only a process's first call waits for the others, so that one rank may later choose again by itself.
Agreement agree_with_ranks(bool has_gpu) {
  const bool has_fast_bf16 = kernels::cpu::active_isa() == kernels::cpu::Isa::avx512;
  const bool gpu_has_bf16 = has_gpu && kernels::cuda::gpu().has_bf16();
  if (kernels::ranks().count == 1) return {.cpus_have_fast_bf16 = has_fast_bf16, .gpus_have_bf16 = gpu_has_bf16};
  static const Agreement kAgreement{
      .rank_without_gpu = static_cast<int>(kernels::largest_of_ranks(has_gpu ? -1 : kernels::ranks().rank)),
      .cpus_have_fast_bf16 = kernels::largest_of_ranks(has_fast_bf16 ? 0 : 1) == 0,
      .gpus_have_bf16 = kernels::largest_of_ranks(gpu_has_bf16 ? 0 : 1) == 0};
  return kAgreement;
}

}  // namespace

Device Device::cuda(int index) {
  kernels::cuda::open(index);
  return {kernels::Backend::cuda};
}

std::string Device::name() const { return is_cuda() ? fmt::format("cuda:{}", kernels::cuda::gpu().index) : "cpu"; }

std::string Device::description() const {
  if (is_cuda()) {
    return fmt::format("{} ({}, sm_{}{})", name(), kernels::cuda::gpu().name, kernels::cuda::gpu().capability,
                       kernels::uses_untried_kernels() ? ", with untried kernels" : "");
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
      target.device = Device::cuda(index >= 0 ? index : local_rank() % kernels::cuda::count_gpus());
    } catch (const std::runtime_error& error) {
      require(device == "auto", "cannot use --device {}: {}. --device cpu needs no GPU", device, error.what());
      target.why_not_gpu = error.what();
    }
  }
  // Ranks on GPUs wait for each other in NCCL, and those on CPUs in MPI, so a mixture would hang.
  const Agreement agreement = agree_with_ranks(target.device.is_cuda());
  if (target.device.is_cuda() && agreement.rank_without_gpu >= 0) {
    target = {.why_not_gpu = fmt::format("rank {} has none", agreement.rank_without_gpu)};
    require(device == "auto", "cannot use --device {}: {}. Give all ranks the same --device", device,
            target.why_not_gpu);
  }
  target.device.tf32 = precision == "tf32";
  require<UsageError>(!target.device.tf32 || target.device.is_cuda(),
                      "--precision tf32 needs a GPU: on a CPU use fp32 or bf16");
  if (target.device.is_cuda() && (precision == "bf16" || precision == "tf32")) {
    const kernels::cuda::GpuInfo& gpu = kernels::cuda::gpu();
    require<UsageError>(gpu.has_bf16(), "--precision {} needs sm_80 or newer, and the {} is sm_{}: use fp32 or auto",
                        precision, gpu.name, gpu.capability);
  }
  const bool has_fast_bf16 = target.device.is_cuda() ? agreement.gpus_have_bf16 : agreement.cpus_have_fast_bf16;
  if (precision == "bf16" || (precision == "auto" && has_fast_bf16)) target.dtype = DType::bf16;
  return target;
}

std::string Target::precision() const { return dtype == DType::bf16 ? "bf16" : device.tf32 ? "tf32" : "fp32"; }

std::string Target::description() const {
  const std::string text = fmt::format("{} in {}", device.description(), precision());
  return why_not_gpu.empty() ? text : fmt::format("{}; not a GPU because {}", text, why_not_gpu);
}

}  // namespace infoflow

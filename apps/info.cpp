#include <fmt/ranges.h>

#include "apps/commands.h"
#include "apps/text.h"
#include "ifm/methods/method.h"
#include "kernels/cuda/runtime.h"

namespace infoflow {

void print_info() {
  const Target target = Target::choose("auto", "auto");
  std::string gpu = "none: " + target.why_not_gpu;
  if (target.device.is_cuda()) {
    const kernels::cuda::GpuInfo& info = kernels::cuda::gpu();
    gpu = fmt::format("{}, {} multiprocessors, {} MB", target.device.description(), info.multiprocessors,
                      info.memory_bytes / 1'000'000);
  }
  const Table table{.rows = {{"version", INFOFLOW_VERSION},
                             {"libraries", fmt::format("{}, {}", kernels::cuda::library_versions(),
                                                       kernels::cpu::library_versions())},
                             {"cpu", Device::cpu().description()},
                             {"gpu", gpu},
                             {"ranks", INFOFLOW_RANKS},
                             {"auto", fmt::format("{} in {}", target.device.name(), target.precision())},
                             {"models", fmt::format("{}", fmt::join(model_names(), ", "))},
                             {"methods", fmt::format("{}", fmt::join(method_names(), ", "))}},
                    .text_columns = 2};
  fmt::print("{}", table.plain());
}

}  // namespace infoflow

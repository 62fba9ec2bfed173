// The GPU's runtime on a machine with as many GPUs as PRETEND_GPUS says. Their memory is endless, and cannot be used.
// They are sm_90, unless PRETEND_CAPABILITY says otherwise.
#include <cstdlib>
#include <stdexcept>

#include "kernels/cuda/runtime.h"

namespace infoflow::kernels::cuda {
namespace {

GpuInfo opened;

}  // namespace

int count_gpus() {
  const char* count = std::getenv("PRETEND_GPUS");
  if (count == nullptr) throw std::runtime_error("no NVIDIA GPU is visible");
  return std::atoi(count);
}

const GpuInfo& open(int index) {
  if (index >= count_gpus()) throw std::runtime_error("there is no such GPU");
  const char* capability = std::getenv("PRETEND_CAPABILITY");
  opened = {.name = "Pretend", .index = index, .capability = capability == nullptr ? 90 : std::atoi(capability)};
  return opened;
}

const GpuInfo& gpu() { return opened; }
void* allocate(std::size_t /*bytes*/) { return &opened; }
void release(void* /*memory*/) noexcept {}
std::size_t free_bytes() { return 0; }
void synchronize() {}

}  // namespace infoflow::kernels::cuda

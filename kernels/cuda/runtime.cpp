#include "kernels/cuda/runtime.h"

#include <cudnn_version.h>
#include <fmt/core.h>
#include <nvtx3/nvToolsExt.h>

#include <optional>
#include <stdexcept>
#include <unordered_set>

#include "kernels/cuda/advice.h"
#include "kernels/cuda/context.h"

namespace infoflow::kernels::cuda {
namespace {

constexpr int kDefaultSharedBytes = 48 << 10;

std::optional<GpuInfo> opened;

int driver_version() {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  return driver;
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status != cudaSuccess) throw std::runtime_error(explain_failure(status, action, driver_version()));
}

int count_gpus() {
  if (driver_version() == 0) throw std::runtime_error("no NVIDIA driver is installed");
  int count = 0;
  check(cudaGetDeviceCount(&count), "looking for a GPU");
  return count;
}

const GpuInfo& open(int index) {
  if (opened) {
    if (opened->index != index) throw std::runtime_error("a process can use only one GPU");
    check(cudaSetDevice(index), "selecting the GPU");  // each thread selects for itself
    return *opened;
  }
  if (const int count = count_gpus(); index >= count) {
    throw std::runtime_error(fmt::format("there is no GPU {}: the last is cuda:{}", index, count - 1));
  }
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "reading the GPU's properties");
  const GpuInfo fresh{.name = properties.name,
                      .index = index,
                      .capability = properties.major * 10 + properties.minor,
                      .multiprocessors = properties.multiProcessorCount,
                      .shared_bytes = static_cast<int>(properties.sharedMemPerBlockOptin),
                      .memory_bytes = properties.totalGlobalMem};
  if (const std::string why = explain_age(fresh); !why.empty()) throw std::runtime_error(why);
  check(cudaSetDevice(index), "selecting the GPU");
  own_stream();  // the first call that needs the GPU to be free
  return opened.emplace(fresh);
}

const GpuInfo& gpu() {
  if (!opened) throw std::logic_error("no GPU has been opened");
  return *opened;
}

std::string library_versions() {
  const std::string driver = driver_version() == 0 ? "" : ", a driver for CUDA " + version_text(driver_version());
  return fmt::format("CUDA {}{}, cuDNN {}.{}", version_text(CUDART_VERSION), driver, CUDNN_MAJOR, CUDNN_MINOR);
}

void* allocate(std::size_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check(status, "allocating memory");
  return memory;
}

void release(void* memory) noexcept { cudaFree(memory); }

std::size_t free_bytes() {
  std::size_t available = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&available, &total), "asking for the free memory");
  return available;
}

void queue_device_copy(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()), "copying memory");
}

void copy(void* to, const void* from, std::size_t bytes) {
  queue_device_copy(to, from, bytes);
  synchronize();
}

void synchronize() { check(cudaStreamSynchronize(stream()), "running queued work"); }

void launch_kernel(const void* kernel, dim3 grid, int threads, int shared_bytes, void** arguments) {
  static std::unordered_set<const void*> may_use_all_shared_memory;
  if (shared_bytes > kDefaultSharedBytes && may_use_all_shared_memory.insert(kernel).second) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, gpu().shared_bytes),
          "raising a kernel's shared memory");
  }
  check(cudaLaunchKernel(kernel, grid, dim3(threads), arguments, shared_bytes, stream()), "launching a kernel");
}

std::vector<double> time_each(const std::vector<std::function<void()>>& work) {
  std::vector<std::shared_ptr<CUevent_st>> marks;
  for (std::size_t index = 0; index <= work.size(); ++index) {
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event), "creating an event");
    marks.emplace_back(event, cudaEventDestroy);
  }
  for (std::size_t index = 0; index <= work.size(); ++index) {
    check(cudaEventRecord(marks[index].get(), stream()), "recording an event");
    if (index < work.size()) work[index]();
  }
  synchronize();
  std::vector<double> seconds;
  for (std::size_t index = 0; index < work.size(); ++index) {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, marks[index].get(), marks[index + 1].get()), "reading an event");
    seconds.push_back(milliseconds * 1e-3);
  }
  return seconds;
}

void push_range(const char* name) { nvtxRangePushA(name); }
void pop_range() { nvtxRangePop(); }

}  // namespace infoflow::kernels::cuda

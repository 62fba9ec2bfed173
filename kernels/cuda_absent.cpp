// The GPU's runtime in a build without CUDA: `open` says why there is none, so nothing else is reached.
#include <stdexcept>

#include "kernels/cuda/double_buffer.h"
#include "kernels/cuda/runtime.h"
#include "kernels/cuda/stream.h"

namespace infoflow::kernels::cuda {
namespace {

[[noreturn]] void refuse() {
  throw std::runtime_error("this build has no CUDA back end: install the CUDA Toolkit and cuDNN, and build again");
}

}  // namespace

const GpuInfo& open(int /*index*/) { refuse(); }
const GpuInfo& gpu() { refuse(); }
int count_gpus() { refuse(); }
std::string library_versions() { return "no CUDA"; }
void* allocate(std::size_t /*bytes*/) { refuse(); }
void release(void* /*memory*/) noexcept {}
std::size_t free_bytes() { refuse(); }
void copy(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/) { refuse(); }
void queue_device_copy(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/) { refuse(); }
std::unique_ptr<DoubleBuffer> make_double_buffer(std::uint8_t* /*halves*/, std::size_t /*bytes_in_half*/) { refuse(); }
void synchronize() { refuse(); }
Stream stream() { refuse(); }
void continue_on(Stream /*next*/) { refuse(); }
std::vector<double> time_each(const std::vector<std::function<void()>>& /*work*/) { refuse(); }
void push_range(const char* /*name*/) {}
void pop_range() {}
std::function<void()> capture_graph(const std::vector<GraphTask>& /*tasks*/) { refuse(); }

}  // namespace infoflow::kernels::cuda

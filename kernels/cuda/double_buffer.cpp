#include "kernels/cuda/double_buffer.h"

#include <array>

#include "kernels/cuda/context.h"

namespace infoflow::kernels::cuda {
namespace {

using Event = std::shared_ptr<CUevent_st>;

// Until it is first recorded, nothing waits for it.
Event make_event() {
  cudaEvent_t created = nullptr;
  check(cudaEventCreateWithFlags(&created, cudaEventDisableTiming), "creating an event");
  return {created, cudaEventDestroy};
}

std::shared_ptr<CUstream_st> make_stream() {
  cudaStream_t created = nullptr;
  check(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking), "creating a stream");
  return {created, cudaStreamDestroy};
}

std::shared_ptr<void> allocate_pinned(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, bytes, cudaHostAllocDefault), "pinning memory for the images");
  return {memory, cudaFreeHost};
}

class PinnedHalves final : public DoubleBuffer {
 public:
  PinnedHalves(std::uint8_t* halves, std::size_t bytes)
      : halves_(halves), bytes_(bytes), pinned_(allocate_pinned(2 * bytes)) {}
  // A failure is the GPU's, which its next call reports.
  ~PinnedHalves() override { cudaStreamSynchronize(copies_.get()); }
  PinnedHalves(const PinnedHalves&) = delete;
  PinnedHalves& operator=(const PinnedHalves&) = delete;

  std::uint8_t* pinned(int half) override {
    check(cudaEventSynchronize(arrived_[half].get()), "waiting for a copy");
    return on_host(half);
  }

  void send(int half) override {
    check(cudaEventRecord(read_[current_].get(), stream()), "recording an event");
    check(cudaStreamWaitEvent(copies_.get(), read_[half].get(), 0), "ordering a copy");
    check(cudaMemcpyAsync(halves_ + half * bytes_, on_host(half), bytes_, cudaMemcpyHostToDevice, copies_.get()),
          "copying images");
    check(cudaEventRecord(arrived_[half].get(), copies_.get()), "recording an event");
    check(cudaStreamWaitEvent(stream(), arrived_[half].get(), 0), "ordering a copy");
    current_ = half;
  }

 private:
  std::uint8_t* on_host(int half) const { return static_cast<std::uint8_t*>(pinned_.get()) + half * bytes_; }

  std::uint8_t* halves_;
  std::size_t bytes_;
  std::shared_ptr<void> pinned_;
  std::shared_ptr<CUstream_st> copies_ = make_stream();
  // For each half: its last copy is complete, and all the work that read it is.
  std::array<Event, 2> arrived_{make_event(), make_event()}, read_{make_event(), make_event()};
  int current_ = 0;
};

}  // namespace

std::unique_ptr<DoubleBuffer> make_double_buffer(std::uint8_t* halves, std::size_t bytes_in_half) {
  return std::make_unique<PinnedHalves>(halves, bytes_in_half);
}

}  // namespace infoflow::kernels::cuda

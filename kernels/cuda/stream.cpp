#include <optional>

#include "kernels/cuda/context.h"

namespace infoflow::kernels::cuda {
namespace {

// Null cannot stand for none, since it is CUDA's default stream.
std::optional<Stream> chosen;

}  // namespace

Stream own_stream() {
  static CUstream_st* const instance = [] {
    cudaStream_t created = nullptr;
    check(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking), "creating a stream");
    return created;
  }();
  return instance;
}

Stream stream() { return chosen ? *chosen : own_stream(); }

void continue_on(Stream next) {
  CUstream_st* const previous = stream();
  if (next == previous) return;
  // A failure below must not leave later work on a stream that its owner may destroy.
  chosen = own_stream();
  cudaEvent_t created = nullptr;
  check(cudaEventCreateWithFlags(&created, cudaEventDisableTiming), "creating an event");
  const std::shared_ptr<CUevent_st> queued(created, cudaEventDestroy);
  check(cudaEventRecord(queued.get(), previous), "recording an event");
  check(cudaStreamWaitEvent(next, queued.get(), 0), "changing the stream");
  chosen = next;
}

CaptureStream::CaptureStream() : previous_(stream()) { chosen = own_stream(); }
CaptureStream::~CaptureStream() { chosen = previous_; }

}  // namespace infoflow::kernels::cuda

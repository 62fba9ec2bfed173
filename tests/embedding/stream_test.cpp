// The choice of a stream, on stand-ins for CUDA's calls that only note what they are asked.
#include "engine/stream.h"

#include <gmock/gmock.h>

#include "kernels/cuda/context.h"

struct CUstream_st {
  std::string name;
};

namespace {

std::vector<std::string> calls;
CUstream_st own{"own"};
CUstream_st broken{"broken"};

cudaError_t note(const std::string& action, cudaStream_t stream) {
  calls.push_back(action + " on " + (stream == nullptr ? "default" : stream->name));
  return stream == &broken ? cudaErrorInvalidResourceHandle : cudaSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-*): the names are CUDA's.
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  *stream = &own;
  return cudaSuccess;
}
cudaError_t cudaEventCreateWithFlags(cudaEvent_t*, unsigned) { return cudaSuccess; }
cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t stream) { return note("mark", stream); }
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t, unsigned) { return note("wait", stream); }
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) { return note("begin capture", stream); }
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t*) { return note("end capture", stream); }
cudaError_t cudaGraphInstantiate(cudaGraphExec_t*, cudaGraph_t, unsigned long long) { return cudaSuccess; }
cudaError_t cudaGraphLaunch(cudaGraphExec_t, cudaStream_t stream) { return note("launch", stream); }
cudaError_t cudaGraphDestroy(cudaGraph_t) { return cudaSuccess; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t) { return cudaSuccess; }
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t, cudaStreamCaptureStatus*, unsigned long long*, cudaGraph_t*,
                                     const cudaGraphNode_t**, const cudaGraphEdgeData**, std::size_t*) {
  return cudaSuccess;
}
cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t, cudaGraphNode_t*, const cudaGraphEdgeData*, std::size_t,
                                                unsigned) {
  return cudaSuccess;
}
// NOLINTEND(readability-*)

namespace infoflow::kernels::cuda {

void check(cudaError_t status, const char* action) {
  if (status != cudaSuccess) throw std::runtime_error(action);
}

namespace {

using testing::ElementsAre;

constexpr Device kGpu{Backend::cuda};

void work() { note("work", stream()); }

class Streams : public testing::Test {
 protected:
  void SetUp() override { calls.clear(); }
};

TEST_F(Streams, WorkMovesToTheCallersStreamAndBackInOrder) {
  CUstream_st callers{"callers"};
  work();
  {
    const OnStream on(kGpu, &callers);
    const OnStream again(kGpu, &callers);
    const OnStream on_cpu(Device::cpu(), nullptr);
    work();
  }
  work();
  EXPECT_THAT(calls, ElementsAre("work on own", "mark on own", "wait on callers", "work on callers", "mark on callers",
                                 "wait on own", "work on own"));
}

TEST_F(Streams, AGraphIsCapturedOnOurStreamAndLaunchedOnTheCallers) {
  const OnStream on(kGpu, nullptr);
  calls.clear();
  const std::function<void()> graph = capture_graph({{work}});
  graph();
  EXPECT_THAT(calls, ElementsAre("begin capture on own", "work on own", "end capture on own", "launch on default"));
  EXPECT_THROW(capture_graph({{[] { throw std::runtime_error("a task failed"); }}}), std::runtime_error);
  EXPECT_EQ(stream(), nullptr);
}

TEST_F(Streams, AStreamThatIsRefusedIsNotKept) {
  EXPECT_THROW(OnStream(kGpu, &broken), std::runtime_error);
  EXPECT_EQ(stream(), &own);
}

}  // namespace
}  // namespace infoflow::kernels::cuda

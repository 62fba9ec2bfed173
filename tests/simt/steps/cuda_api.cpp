// The calls of CUDA's runtime that the back end makes, on the emulated GPU. So the shipped code for copies, streams and
// graphs runs as it is.
#include <algorithm>
#include <cstdlib>
#include <set>

#include "kernels/cuda/context.h"
#include "tests/simt/faults.h"
#include "tests/simt/steps/memory.h"
#include "tests/simt/steps/queues.h"
#include "tests/simt/submit.h"

namespace {

using infoflow::kernels::View;
using simt::Fault;
using simt::planted_fault;

std::deque<CUstream_st>& streams = *new std::deque<CUstream_st>;
CUgraph_st* capture = nullptr;

cudaError_t status() { return simt::failure.empty() ? cudaSuccess : cudaErrorLaunchFailure; }

void add_work(cudaStream_t stream, const std::vector<View>& views, const std::function<void()>& work) {
  const auto with_access = [=] {
    const simt::Access access(views);
    work();
  };
  if (capture == nullptr) return stream->add(with_access);
  capture->nodes.push_back({.work = with_access, .after = capture->frontier});
  capture->frontier = {&capture->nodes.back()};
}

}  // namespace

void simt::submit(const std::vector<View>& views, const std::function<void()>& work) {
  add_work(infoflow::kernels::cuda::stream(), views, work);
}

// NOLINTBEGIN(readability-*): the names are CUDA's.
const char* cudaGetErrorString(cudaError_t) {
  return simt::failure.empty() ? "not allowed here" : simt::failure.c_str();
}
cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}
cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {.name = "emulated GPU"};
  properties->major = 9;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  if (capture != nullptr) return cudaErrorStreamCaptureUnsupported;
  *memory = simt::allocate(bytes);
  return cudaSuccess;
}
cudaError_t cudaFree(void* memory) {
  for (CUstream_st& stream : streams) stream.run_until(stream.queued);
  simt::release(memory);
  return status();
}
cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned) {
  *memory = std::calloc(bytes, 1);
  return cudaSuccess;
}
cudaError_t cudaFreeHost(void* memory) {
  std::free(memory);
  return cudaSuccess;
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind, cudaStream_t stream) {
  std::vector<View> on_device;
  for (void* end : {to, const_cast<void*>(from)}) {
    const View view{.data = end, .count = static_cast<int>(bytes), .dtype = infoflow::DType::u8};
    if (simt::is_on_device(view)) on_device.push_back(view);
  }
  if (on_device.empty()) return cudaErrorInvalidValue;
  add_work(stream, on_device, [=] { memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  *stream = &streams.emplace_back();
  return cudaSuccess;
}
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (capture != nullptr) return cudaErrorStreamCaptureUnsupported;
  stream->run_until(stream->queued);
  return status();
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new CUevent_st;
  return cudaSuccess;
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  *event = {.stream = stream, .count = stream->queued};
  return cudaSuccess;
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  if (planted_fault != Fault::the_host_does_not_wait) event->wait();
  return status();
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  if (planted_fault != Fault::streams_do_not_wait) stream->add([recorded = *event] { recorded.wait(); });
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode) {
  capture = new CUgraph_st;
  return cudaSuccess;
}
cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) {
  *graph = capture;
  capture = nullptr;
  return cudaSuccess;
}
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t, cudaStreamCaptureStatus*, unsigned long long*, cudaGraph_t*,
                                     const cudaGraphNode_t** nodes, const cudaGraphEdgeData**, std::size_t* count) {
  *nodes = capture->frontier.data();
  *count = capture->frontier.size();
  return cudaSuccess;
}
cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t, cudaGraphNode_t* nodes, const cudaGraphEdgeData*,
                                                std::size_t count, unsigned) {
  capture->frontier.assign(nodes, nodes + count);
  return std::set(nodes, nodes + count).size() == count ? cudaSuccess : cudaErrorInvalidValue;
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long) {
  *executable = new CUgraphExec_st(*graph);
  return cudaSuccess;
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  stream->add([copy = *executable] { copy.run(); });
  return cudaSuccess;
}
// NOLINTEND(readability-*)

#include "engine/stream.h"

#include <stdexcept>

namespace infoflow {

OnStream::OnStream(Device device, kernels::cuda::Stream stream)
    : device_(device), previous_(device.is_cuda() ? kernels::cuda::stream() : nullptr) {
  if (device.is_cuda()) kernels::cuda::continue_on(stream);
}

OnStream::~OnStream() {
  try {
    if (device_.is_cuda()) kernels::cuda::continue_on(previous_);
  } catch (const std::runtime_error&) {
    // The GPU has failed, which its next call reports.
  }
}

}  // namespace infoflow

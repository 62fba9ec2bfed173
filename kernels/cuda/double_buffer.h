// Fills the two halves of a block of the GPU's memory in turn, from pinned memory and on a stream of their own. So a
// copy runs while the kernels that read the other half do, and the host waits for neither.
#pragma once

#include <cstdint>
#include <memory>

namespace infoflow::kernels::cuda {

class DoubleBuffer {
 public:
  virtual ~DoubleBuffer() = default;

  // Where to write a half's next bytes, from any thread. Waits until its last bytes have left.
  virtual std::uint8_t* pinned(int half) = 0;
  // Work that is queued from now on sees those bytes in that half, and must not read the other.
  virtual void send(int half) = 0;
};

// `halves` must outlive it.
std::unique_ptr<DoubleBuffer> make_double_buffer(std::uint8_t* halves, std::size_t bytes_in_half);

}  // namespace infoflow::kernels::cuda

#include "engine/checksum.h"

#include <zlib.h>

namespace infoflow {

std::uint32_t checksum_of_bytes(std::span<const std::byte> bytes, std::uint32_t so_far) {
  // zlib takes a null pointer as a request to start again.
  return bytes.empty() ? so_far : crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace infoflow

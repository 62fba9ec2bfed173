// CRC-32, which is the same on every machine.
#pragma once

#include <cstdint>
#include <span>

namespace infoflow {

std::uint32_t checksum_of_bytes(std::span<const std::byte> bytes, std::uint32_t so_far);

// Of a string's or a vector's bytes, after those that gave `so_far`.
template <class Values>
std::uint32_t checksum_of(const Values& values, std::uint32_t so_far = 0) {
  return checksum_of_bytes(std::as_bytes(std::span(values)), so_far);
}

}  // namespace infoflow

// xxHash, which is the same on every machine, and as fast as memory.
#pragma once

#include <xxhash.h>

#include <cstdint>
#include <span>

namespace infoflow {

// Of a string's, an array's or a vector's bytes.
template <class Values>
std::uint64_t hash_of(const Values& values, std::uint64_t seed = 0) {
  const auto bytes = std::as_bytes(std::span(values));
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace infoflow

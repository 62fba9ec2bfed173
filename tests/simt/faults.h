// Faults that a test plants in the emulated GPU, to show that they would be found.
#pragma once

#include <cstdint>

namespace simt {

enum class Fault : std::uint8_t {
  none,
  cudnn_overwrites,       // where it should add to a gradient
  graph_loses_edges,      // a node waits only for the first of those before it
  streams_do_not_wait,    // for each other's events
  the_host_does_not_wait  // for an event
};

inline Fault planted_fault = Fault::none;

}  // namespace simt

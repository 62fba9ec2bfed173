// Runs a Program's calls one at a time, and repeats each on the CPU from the very same inputs. No error carries over
// from call to call, so the limits are tight however deep the network is, and the first call that passes one is at
// fault.
#pragma once

#include <optional>
#include <span>

#include "engine/program.h"

namespace infoflow {

struct Difference {
  std::string name;
  double error = 0, limit = 0;  // shares of the reference's Euclidean norm

  bool is_within_limit() const { return error <= limit; }
  // Keeps whichever is nearer to its limit, or further past it.
  void keep_worse(const Difference& other);
};

// |tested - reference| / (|reference| + least_size). Infinite if either has a NaN, or an infinity of its own.
double relative_distance(std::span<const float> tested, std::span<const float> reference, double least_size = 0);

// Moves the value up or down by this share of itself, as if at random, but equal values alike. What that does to a
// result shows how far rounding may move it.
float jitter(float value, float share);

// While one exists, the CPU's kernels use this instruction set.
class OnIsa {
 public:
  explicit OnIsa(kernels::cpu::Isa isa) : previous_(kernels::cpu::active_isa()) { kernels::cpu::select_isa(isa); }
  ~OnIsa() { kernels::cpu::select_isa(previous_); }
  OnIsa(const OnIsa&) = delete;
  OnIsa& operator=(const OnIsa&) = delete;

 private:
  kernels::cpu::Isa previous_;
};

struct CallComparison {
  int calls = 0;
  Difference worst;
  std::optional<Difference> first_wrong;
};

// Has the effect of `program.run()`, and adds what it finds to `comparison`. If a call fails, the error names it.
void cross_check(const Program& program, Device device, kernels::cpu::Isa reference, CallComparison& comparison);

}  // namespace infoflow

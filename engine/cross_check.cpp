#include "engine/cross_check.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "engine/error.h"
#include "engine/host_copy.h"

namespace infoflow {
namespace {

using kernels::View;

// By the coarsest arithmetic that a call may use. They allow for Winograd's transforms, and for sums in any order.
constexpr double kFp32Limit = 2e-4;
constexpr double kTf32Limit = 4e-3;
constexpr double kBf16Limit = 2e-2;
// The critic's backward passes read each side's own activations, of which a few may lie on either side of zero.
constexpr double kOwnActivationsLimit = 5e-2;
// A loss near zero is the difference of two numbers near one.
constexpr double kLeastScalarSize = 0.1;

// The runs of one call: on the device, on the CPU, and perhaps twice more there with jittered inputs.
constexpr int kTested = 0;
constexpr int kExpected = 1;
constexpr int kFirstJittered = 2;

bool holds_floats(const View& view) { return view.dtype == DType::f32 || view.dtype == DType::bf16; }

// Of one output. A call may write only a part of it, so the elements that no run has changed are left out.
double output_distance(const View& output, const HostCopy& before, const std::vector<HostCopy>& runs, int run) {
  const View ours = runs[run].of(output);
  const View theirs = runs[kExpected].of(output);
  if (!holds_floats(output)) return memcmp(ours.data, theirs.data, output.bytes()) == 0 ? 0 : 1;
  std::vector<float> our_values(output.count);
  std::vector<float> their_values(output.count);
  const View old = before.of(output);
  for (const HostCopy& each : runs) {
    const View changed = each.of(output);
    for (int index = 0; index < output.count; ++index) {
      if (same_bits<std::uint32_t>(changed.load(index)) == same_bits<std::uint32_t>(old.load(index))) continue;
      our_values[index] = ours.load(index);
      their_values[index] = theirs.load(index);
    }
  }
  return relative_distance(our_values, their_values, output.count == 1 ? kLeastScalarSize : 0);
}

class CrossCheck {
 public:
  CrossCheck(Device device, kernels::cpu::Isa reference) : device_(device), reference_(reference) {}

  // Runs the call. Returns its worst output, or nothing if it writes only in the back end's own layout.
  std::optional<Difference> compare(const Launch& launch) {
    const Operands operands = operands_of(launch);
    const HostCopy before(device_, operands.all());
    launch.run();
    device_.synchronize();
    std::vector<HostCopy> runs;
    runs.emplace_back(device_, operands.outputs);
    runs.push_back(repeat(launch, before, kExpected));
    // A sum that cancels, or a value on the edge of a ReLU, magnifies rounding. It magnifies a jitter as well, which is
    // tried where it may matter: here, or in a later call that reads this one's own buffers.
    if (operands.has_own_buffers || !worst_output(launch, operands, before, runs).is_within_limit()) {
      runs.push_back(repeat(launch, jittered(before, operands, 1.0F), kFirstJittered));
      runs.push_back(repeat(launch, jittered(before, operands, -1.0F), kFirstJittered + 1));
    }
    if (operands.outputs.empty()) return std::nullopt;
    return worst_output(launch, operands, before, runs);
  }

 private:
  // Without the buffers whose layout is the back end's own.
  struct Operands {
    std::vector<View> inputs, outputs;
    int own_inputs = 0;
    bool has_own_buffers = false;  // beside a workspace

    bool reads_bf16() const { return std::ranges::count(inputs, DType::bf16, &View::dtype) > 0; }
    std::vector<View> all() const {
      std::vector<View> views = inputs;
      views.insert(views.end(), outputs.begin(), outputs.end());
      return views;
    }
  };

  std::unique_ptr<Launch> for_cpu(const Launch& launch, int run) {
    return launch.for_cpu([&](const View& original, std::int64_t floats) {
      if (floats == 0) return View{};
      Buffer& buffer = buffers_[{original.data, original ? run : kExpected}];
      if (buffer.floats < floats) {
        buffer = {.storage = Storage::allocate(Device::cpu(), floats * sizeof(float)), .floats = floats};
      }
      return View{.data = buffer.storage->data, .count = static_cast<int>(floats)};
    });
  }

  bool is_own(const View& view) const {
    return std::ranges::any_of(buffers_, [&](const auto& entry) { return entry.second.storage->data == view.data; });
  }

  Operands operands_of(const Launch& launch) {
    const OnIsa isa(reference_);
    Operands operands;
    launch.for_cpu([&](const View& original, std::int64_t /*floats*/) {
      operands.has_own_buffers |= static_cast<bool>(original);
      return View{};
    });
    for_cpu(launch, kExpected)->for_each_view([&](const View& view, bool written) {
      if (!is_own(view)) return (written ? operands.outputs : operands.inputs).push_back(view);
      operands.own_inputs += written ? 0 : 1;
    });
    return operands;
  }

  HostCopy repeat(const Launch& launch, HostCopy memory, int run) {
    const OnIsa isa(reference_);
    const std::unique_ptr<Launch> copy = for_cpu(launch, run);
    copy->for_each_view([&](View& view, bool /*written*/) {
      if (!is_own(view)) view = memory.of(view);
    });
    copy->run();
    return memory;
  }

  HostCopy jittered(HostCopy memory, const Operands& operands, float direction) const {
    const float share = operands.reads_bf16() ? 0x1p-8F : device_.tf32 ? 0x1p-10F : 0x1p-14F;
    for (const View& input : operands.inputs) {
      if (!holds_floats(input)) continue;
      const kernels::Out copy{memory.of(input)};
      for (int index = 0; index < copy.count; ++index) copy.store(index, jitter(copy.load(index), direction * share));
    }
    return memory;
  }

  double limit(const Operands& operands, const View& output) const {
    if (operands.own_inputs > 1) return kOwnActivationsLimit;
    return operands.reads_bf16() || output.dtype == DType::bf16 ? kBf16Limit : device_.tf32 ? kTf32Limit : kFp32Limit;
  }

  Difference worst_output(const Launch& launch, const Operands& operands, const HostCopy& before,
                          const std::vector<HostCopy>& runs) const {
    Difference worst;
    for (const View& output : operands.outputs) {
      double allowed = limit(operands, output);
      for (int run = kFirstJittered; run < std::ssize(runs) && holds_floats(output); ++run) {
        const double change = output_distance(output, before, runs, run);
        allowed += std::isfinite(change) ? change : 0;
      }
      worst.keep_worse(
          {.name = launch.name, .error = output_distance(output, before, runs, kTested), .limit = allowed});
    }
    return worst;
  }

  struct Buffer {
    std::shared_ptr<Storage> storage;
    std::int64_t floats = 0;
  };

  Device device_;
  kernels::cpu::Isa reference_;
  // The CPU's, by the address of the device's and by the run. All workspaces share one.
  std::map<std::pair<const void*, int>, Buffer> buffers_;
};

}  // namespace

void Difference::keep_worse(const Difference& other) {
  if (name.empty() || other.error * limit > error * other.limit) *this = other;
}

double relative_distance(std::span<const float> tested, std::span<const float> reference, double least_size) {
  require(tested.size() == reference.size(), "{} values cannot be compared with {}", tested.size(), reference.size());
  double difference = 0;
  double size = 0;
  for (std::size_t index = 0; index < tested.size(); ++index) {
    const double ours = tested[index];
    const double theirs = reference[index];
    if (std::isinf(ours) && ours == theirs) continue;
    difference += (ours - theirs) * (ours - theirs);
    size += theirs * theirs;
  }
  if (!std::isfinite(difference)) return std::numeric_limits<double>::infinity();
  return difference == 0 ? 0 : std::sqrt(difference) / (std::sqrt(size) + least_size);
}

float jitter(float value, float share) {
  constexpr std::uint32_t kGoldenRatio = 0x9e3779b1U;
  const auto bits = same_bits<std::uint32_t>(value);
  const bool is_up = (bits ^ bits >> 16) * kGoldenRatio >> 31 != 0;
  return value * (is_up ? 1 + share : 1 - share);
}

void cross_check(const Program& program, Device device, kernels::cpu::Isa reference, CallComparison& comparison) {
  CrossCheck check(device, reference);
  for (const auto& launch : program.launches()) {
    std::optional<Difference> found;
    try {
      found = check.compare(*launch);
    } catch (const std::runtime_error& error) {
      fail("{} failed: {}", launch->name, error.what());
    }
    if (!found) continue;
    ++comparison.calls;
    comparison.worst.keep_worse(*found);
    if (!found->is_within_limit() && !comparison.first_wrong) comparison.first_wrong = found;
  }
}

}  // namespace infoflow

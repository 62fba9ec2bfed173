// An emulated GPU, a few small images, and the settings that make any model and method tiny.
#pragma once

#include "ifm/data/source.h"
#include "tests/simt/emulator.h"
#include "tests/support.h"

namespace infoflow {

// --precision auto is bf16 on the first, and fp32 on the second.
inline constexpr simt::Machine kHopper{.order = simt::Order::shuffled, .multiprocessors = 4};
inline constexpr simt::Machine kTuring{
    .order = simt::Order::reversed, .multiprocessors = 2, .shared_bytes = 64 << 10, .capability = 75};

class EmulatedGpu : public testing::Test {
 protected:
  EmulatedGpu();
  ~EmulatedGpu() override;

  static void use(const simt::Machine& machine);
  // Whatever does not apply to the run is dropped, as it is from an earlier run's settings.
  Settings tiny(const std::string& model, const Overrides& flags) const;
  // Each way to run the method: on a network that trains, and on a frozen transformer.
  std::vector<Settings> runs_of(const std::string& method) const;

  ScratchFolder folder;
  DataContext context;
};

class EmulatedGpuWith : public EmulatedGpu, public testing::WithParamInterface<std::string> {};

std::string as_test_name(const testing::TestParamInfo<std::string>& info);

}  // namespace infoflow

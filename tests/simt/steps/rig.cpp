#include "tests/simt/steps/rig.h"

#include "ifm/methods/method.h"
#include "kernels/cuda/runtime.h"
#include "tests/image_folders.h"
#include "tests/simt/faults.h"
#include "tests/simt/steps/queues.h"

namespace infoflow {

EmulatedGpu::EmulatedGpu() {
  use(kHopper);
  // The CPU's side is tiny, and its threads would only spin.
  kernels::cpu::set_thread_count(1);
  std::string manifest = "path,label,split,place\n";
  unsigned seed = 0;
  for (const auto& [split, images] : {std::pair("train", 12), {"val", 8}, {"test", 4}}) {
    for (int index = 0; index < images; ++index) {
      const std::string name = fmt::format("{}{}.png", split, index);
      write_image(folder / "set" / name, tinted_noise(index % 2, ++seed));
      manifest += fmt::format("{},{},{},{}\n", name, index % 2, split, index / 2 % 2);
    }
  }
  write_file(folder / "set/metadata.csv", manifest);
}

EmulatedGpu::~EmulatedGpu() {
  simt::planted_fault = simt::Fault::none;
  simt::copies_are_early = false;
  simt::failure.clear();
}

void EmulatedGpu::use(const simt::Machine& machine) {
  simt::machine = machine;
  // A process reads its GPU's properties only once.
  auto& gpu = const_cast<kernels::cuda::GpuInfo&>(kernels::cuda::open(0));
  gpu.capability = machine.capability;
  gpu.multiprocessors = machine.multiprocessors;
  gpu.shared_bytes = machine.shared_bytes;
}

Settings EmulatedGpu::tiny(const std::string& model, const Overrides& flags) const {
  const ModelTraits& traits = model_traits(model);
  const bool is_transformer = traits.has_pooling;
  const int side = is_transformer ? 2 * traits.least_side : std::max(traits.least_side, 16);
  Settings settings(Overrides{{"device", "cuda"},
                              {"data", folder / "set"},
                              {"cache", folder / "cache"},
                              {"model", model},
                              {"init", "none"},
                              {"size", std::to_string(side)},
                              {"width", is_transformer ? "64" : "4"},
                              {"depth", "1"},
                              {"batch", "4"},
                              {"steps", "2"},
                              {"validations", "1"},
                              {"flip", "true"},
                              {"samples", "5"},
                              {"critic", "16"}});
  for (auto& [name, entry] : settings.entries) entry.origin = Origin::stored;
  settings.type(flags);
  return settings;
}

std::vector<Settings> EmulatedGpu::runs_of(const std::string& method) const {
  const MethodEntry& entry = method_of(Overrides{{"method", method}});
  const std::string own = entry.model.empty() ? "cnn4" : entry.model;
  std::vector runs{tiny(own, {{"method", method}})};
  if (entry.backbone == MethodEntry::Backbone::reshapes) return runs;
  // One patch, since a GPU takes a frozen backbone's images 500 at a time.
  runs.push_back(tiny("dinov2-small", {{"method", method}, {"freeze", "all"}, {"size", "14"}}));
  return runs;
}

std::string as_test_name(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace(name, '-', '_');
  return name;
}

}  // namespace infoflow

#include "ifm/settings/machine.h"

namespace infoflow {

const Setting<std::string> kDevice(
    {.name = "device", .help = "auto, cpu, cuda or cuda:I", .fallback = "auto", .role = Role::machine});
const Setting<std::string> kPrecision({.name = "precision",
                                       .help = "auto is bf16 where the hardware has it",
                                       .fallback = "auto",
                                       .choices = one_of({"auto", "fp32", "tf32", "bf16"}),
                                       .role = Role::machine});
const Setting<int> kThreads({.name = "threads",
                             .help = "CPU threads; 0 for all that the machine has",
                             .fallback = "0",
                             .most = 1024,
                             .role = Role::machine});
const Setting<bool> kGraph(
    {.name = "graph", .help = "Replay a GPU's step as one CUDA Graph", .fallback = "true", .role = Role::machine});
const Setting<double> kCheckpointSeconds({.name = "checkpoint-seconds",
                                          .help = "Time between checkpoints",
                                          .fallback = "30",
                                          .most = 1e9,
                                          .role = Role::machine});
const Setting<std::string> kCache(
    {.name = "cache",
     .help = "Folder for decoded images, features and downloaded weights; by default ~/.cache/infoflow",
     .role = Role::machine,
     .is_path = true});
const Setting<int> kResidentMb(
    {.name = "resident-mb",
     .help = "Decoded images up to this size stay on the device, and more stream from the cache. By default a CPU "
             "keeps 200",
     .fallback = "1000",
     .most = 2000,
     .role = Role::machine});

const SettingGroup kMachineSettings{
    .title = "Machine",
    .settings = {&kDevice, &kPrecision, &kThreads, &kGraph, &kCheckpointSeconds, &kCache, &kResidentMb}};

Target prepare_machine(const Settings& settings) {
  if (settings[kThreads] > 0) kernels::cpu::set_thread_count(settings[kThreads]);
  // An earlier run's precision gives way to a GPU that lacks it.
  if (settings.has(kPrecision) && settings.entries.at(kPrecision.name).origin != Origin::typed) {
    Target best = Target::choose(settings[kDevice], "auto");
    if (best.device.is_cuda() && best.dtype == DType::f32) return best;
  }
  return Target::choose(settings[kDevice], settings[kPrecision]);
}

}  // namespace infoflow

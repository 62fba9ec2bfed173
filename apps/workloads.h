// What ifm bench times. The steps are those of benchmarks/torch_peer.py and resnet_peer.py, whatever the training
// defaults are.
#pragma once

#include "engine/program.h"
#include "ifm/settings/setting.h"

namespace infoflow {

struct Workload {
  std::shared_ptr<Program> program;
  std::size_t peak_bytes = 0;  // weights, optimiser state and temporaries, without the data set
  int repeats = 1;             // of the program, in one piece of work
};

// The ResNets take far longer than the others.
std::vector<std::string> workload_names(bool with_resnets);
Workload make_workload(const std::string& name, const Overrides& overrides, const Target& target);

}  // namespace infoflow

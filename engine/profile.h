// Where a Program's time goes.
#pragma once

#include "engine/program.h"

namespace infoflow {

struct LaunchTime {
  std::string name;
  double seconds = 0, flops = 0, bytes = 0;
};

// Each launch's name and costs, with the given time.
std::vector<LaunchTime> label_times(const Program& program, const std::vector<double>& seconds);

// The median time of a run, over rounds of about `round_seconds`.
double time_program(Program& program, Device device, double round_seconds);

// The median time of each launch whose name contains `filter`. A CPU's launches are timed in their place in the step.
// A GPU's are each repeated in a graph, since an event costs as much as a small kernel. That spoils the step's state.
std::vector<LaunchTime> time_launches(Program& program, Device device, const std::string& filter = "");

// The bytes read and written each second by a large copy.
double copy_bandwidth(Device device);
// The FLOP/s of a large matrix product through the device's library.
double matrix_rate(const Target& target);

}  // namespace infoflow

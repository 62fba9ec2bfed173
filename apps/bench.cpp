#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>

#include "apps/commands.h"
#include "apps/terminal.h"
#include "apps/text.h"
#include "apps/workloads.h"
#include "ifm/settings/descent.h"
#include "ifm/settings/machine.h"
#include "ifm/training/catalogue.h"

namespace infoflow {
namespace {

struct Measurement {
  LaunchTime whole;
  std::size_t peak_bytes;
  std::vector<LaunchTime> launches;
};

Measurement measure(const BenchCommand& command, const std::string& name, const Target& target) {
  const Workload workload = make_workload(name, command.settings, target);
  Measurement result{.whole = {.name = name}, .peak_bytes = workload.peak_bytes};
  for (const auto& launch : workload.program->launches()) {
    result.whole.flops += workload.repeats * launch->flops;
    result.whole.bytes += workload.repeats * launch->bytes;
  }
  if (command.kernel.empty()) {
    result.whole.seconds =
        workload.repeats * time_program(*workload.program, target.device, target.device.is_cuda() ? 0.05 : 0.3);
  }
  if (command.kernels || !command.kernel.empty()) {
    result.launches = time_launches(*workload.program, target.device, command.kernel);
  }
  return result;
}

Json to_json(const LaunchTime& time) {
  return {{"name", time.name},
          {"ms", time.seconds * 1e3},
          {"flops_per_second", time.flops / time.seconds},
          {"bytes_per_second", time.bytes / time.seconds}};
}

void print_json(const Target& target, const Ceilings& ceilings, const std::vector<Measurement>& measurements) {
  Json report{{"format", 1}, {"device", target.device.description()}, {"precision", target.precision()}};
  if (ceilings.flops > 0) {
    report["ceilings"] = {{"flops_per_second", ceilings.flops}, {"bytes_per_second", ceilings.bytes}};
  }
  for (const Measurement& measurement : measurements) {
    Json entry = measurement.whole.seconds > 0 ? to_json(measurement.whole) : Json{{"name", measurement.whole.name}};
    entry["peak_bytes"] = measurement.peak_bytes;
    for (const LaunchTime& launch : measurement.launches) entry["kernels"].push_back(to_json(launch));
    report["workloads"].push_back(entry);
  }
  fmt::print("{}\n", report.dump());
}

void print_tables(const Target& target, const Ceilings& ceilings, const std::vector<Measurement>& measurements) {
  fmt::print("{}\n", target.description());
  if (ceilings.flops > 0) {
    fmt::print("Ceilings: {:.0f} GFLOP/s in a large matrix product, {:.0f} GB/s in a large copy\n",
               ceilings.flops / 1e9, ceilings.bytes / 1e9);
  }
  std::vector<LaunchTime> wholes;
  for (const Measurement& measurement : measurements) {
    if (!measurement.launches.empty()) {
      fmt::print("\n{}:\n{}", measurement.whole.name, launch_table(measurement.launches, ceilings).plain());
    }
    wholes.push_back(measurement.whole);
  }
  if (wholes.front().seconds == 0) return;
  Table table = launch_table(wholes, ceilings);
  table.rows[0].emplace_back("peak MB");
  for (std::size_t index = 0; index < wholes.size(); ++index) {
    table.rows[index + 1].push_back(fmt::format("{:.1f}", static_cast<double>(measurements[index].peak_bytes) / 1e6));
  }
  fmt::print("\n{}", table.plain());
}

// Once, since a second time would find the cache.
void time_loading(const Settings& settings, const Target& target, bool json) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  const auto seconds = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };
  DataContext context = talking_context();
  const std::unique_ptr<Dataset> data = open_dataset(settings, target, context);
  const std::unique_ptr<Loader> loader = data->loader(data->training_stream(settings[kBatch], 0));
  const double opening = seconds();
  const StepCounter counter(target.device);
  Program step(target.device, [&] {
    loader->batch(counter);
    counter.advance();
  });
  for (int number = 0; number < ceil_div(data->size(Part::train), settings[kBatch]); ++number) {
    loader->stage(number);
    step.run();
  }
  target.device.synchronize();
  const double whole = seconds();
  if (json) return fmt::print("{}", json_text({{"format", 1}, {"opening_seconds", opening}, {"seconds", whole}}));
  fmt::print("{}\nOpened in {:.2f} s; with one epoch of batches, {:.2f} s\n", printable(data->info().description),
             opening, whole);
}

}  // namespace

void BenchCommand::run() const {
  if (settings.contains("data")) {
    require<UsageError>(workloads.empty(), "--data times loading, and does not go with --workload");
    const Settings chosen = normalized(settings);
    return time_loading(chosen, prepare_machine(chosen), json);
  }
  const Target target = prepare_machine(normalized(settings));
  const std::vector<std::string> defaults = kernel.empty() ? workload_names(false) : std::vector<std::string>{"paper"};
  std::vector<Measurement> measurements;
  for (const std::string& name : workloads.empty() ? defaults : workloads) {
    measurements.push_back(measure(*this, name, target));
  }
  require<UsageError>(
      kernel.empty() ||
          std::ranges::any_of(measurements, [](const Measurement& each) { return !each.launches.empty(); }),
      "no kernel call's name contains '{}': --kernels lists them", kernel);
  const Ceilings measured = ceilings && kernel.empty()
                                ? Ceilings{.flops = matrix_rate(target), .bytes = copy_bandwidth(target.device)}
                                : Ceilings{};
  (json ? print_json : print_tables)(target, measured, measurements);
}

}  // namespace infoflow

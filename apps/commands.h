// The subcommands, after their arguments are parsed. Results go to stdout, and progress to stderr.
#pragma once

#include "ifm/analysis/predictor.h"
#include "ifm/analysis/probe.h"

namespace infoflow {

struct Control;
struct RunResult;
struct TrainRequest;

// Shows the run on the terminal, lets signals stop it, and writes its report.
RunResult train_and_report(const TrainRequest& request, Control control, DataContext& context);

struct TrainCommand {
  Overrides settings;
  std::string out, config, continue_from;
  bool resume = false, profile = false, alone = false;

  void run() const;
};

struct EvalCommand {
  Overrides settings;
  std::string folder;
  std::vector<std::string> weights;
  bool json = false;

  void run() const;
};

struct PredictCommand {
  Overrides settings;
  std::string folder, format = "text", embeddings, heat_maps;
  std::vector<std::string> inputs;
  PredictOptions options;

  void run() const;
};

struct ProbeCommand {
  Overrides settings;
  std::string folder;
  ProbeOptions options;
  bool json = false;

  void run() const;
};

struct RepairCommand {
  Overrides settings;
  std::string folder, out, weights;

  void run() const;
};

struct ReportCommand {
  Overrides settings;
  std::vector<std::string> folders;
  std::string out;

  void run() const;
};

struct ReproduceCommand {
  Overrides settings;
  std::string out, table = "paper", format = "text";
  std::vector<std::string> recipes;
  std::vector<int> texture_sets{0, 1, 2, 3};
  int seeds = 1, job = 0, jobs = 1;

  void run() const;
};

struct BenchCommand {
  Overrides settings;
  std::vector<std::string> workloads;
  bool kernels = false, ceilings = true, json = false;
  std::string kernel;

  void run() const;
};

void print_info();

}  // namespace infoflow

#include "ifm/training/plan.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "ifm/analysis/scores.h"
#include "ifm/network.h"
#include "ifm/run/config_file.h"
#include "ifm/run/data_file.h"
#include "ifm/run/folder.h"
#include "ifm/settings/descent.h"
#include "ifm/settings/machine.h"
#include "ifm/training/catalogue.h"
#include "ifm/training/mirror_trial.h"
#include "ifm/training/recipe.h"

namespace infoflow {
namespace {

// A manifest's paths start from its own folder, even if it is a link.
std::string settled_path(const std::string& path) {
  const Path whole = std::filesystem::absolute(path);
  return is_directory(whole) ? canonical(whole) : weakly_canonical(whole.parent_path()) / whole.filename();
}

// The run's own settings under the chosen ones, but for what cannot move with it.
Settings over_stored(Settings settings, const Settings& chosen) {
  const std::string device = settings[kDevice];
  // What one process chose for itself is not for all ranks.
  if (kernels::ranks().count > 1) {
    settings.settle(kDevice, device.substr(0, device.find(':')));
    settings.settle(kThreads, kThreads.fallback);
  }
  if (settings[kPrecision] == "tf32" && chosen[kDevice] == "cpu") settings.settle(kPrecision, "fp32");
  require<UsageError>(chosen[kEpochs] == 0 || !chosen.is_chosen(kSteps), "give --steps or --epochs, not both");
  for (const auto& [name, entry] : normalized(chosen).entries) {
    if (entry.origin != Origin::by_default) settings.entries[name] = entry;
  }
  return settings;
}

// Weights that lie in a run's folder have seen its images.
TrainedOn seen_by_initial_weights(const Settings& chosen, DataContext& context) {
  if (!names_a_file(kInit, chosen[kInit])) return {};
  const Path folder = std::filesystem::weakly_canonical(chosen[kInit]).parent_path();
  return is_run(folder) ? recall_provenance(folder, chosen, context).trained : TrainedOn();
}

Plan plan_stored(const Path& folder, const Settings& chosen, const Names& free, const char* verb,
                 DataContext& context) {
  const Settings stored = read_run_settings(folder);
  const auto require_same = [&](const Settings& requested, Names skipped) {
    skipped.insert(skipped.end(), free.begin(), free.end());
    const std::string difference = first_difference(stored, requested, skipped);
    require<UsageError>(difference.empty(), "cannot {} {}: {}", verb, folder.string(), difference);
  };
  Settings settings = over_stored(stored, chosen);
  // Before the slow part. Only the data tells what these stand for.
  require_same(settings, {"epochs", "size", "init"});
  settings = effective(settings);
  const Provenance run = read_provenance(folder, stored);
  Plan plan{.data = open_dataset(settings, prepare_machine(settings), context, {.run = &run}), .rules = run.rules};
  count_steps(settings, plan.data->size(Part::train));
  settle(settings, *plan.data);
  require_same(settings, {});
  if (!run.trained.fingerprint.empty()) require_same_data(*plan.data, settings, run.trained.fingerprint, folder);
  plan.settings = settings;
  plan.unrecorded = run.trained.unrecorded;
  plan.seen = run.trained.seen.empty() ? plan.data->info().seen : run.trained.seen;
  return plan;
}

}  // namespace

void settle(Settings& settings, const Dataset& data) {
  settings.settle(kDevice, data.target().device.name());
  settings.settle(kPrecision, data.target().precision());
  settings.settle(kThreads, std::to_string(kernels::cpu::thread_count()));
  if (settings.has(kSize)) settings.settle(kSize, std::to_string(data.schema().input.size));
  for (auto& [name, entry] : settings.entries) {
    if (names_a_file(setting_named(name), entry.text)) entry.text = settled_path(entry.text);
  }
  const Names figures = selecting_figures(data);
  for (const std::string& figure : settings[kSelect]) {
    require<UsageError>(std::ranges::count(figures, figure) > 0, "with this data, --select must be among {}, not '{}'",
                        fmt::join(figures, ", "), figure);
  }
}

Plan plan_new_run(const Settings& chosen, DataContext& context) {
  require_one_source(normalized(chosen));
  const TrainedOn before = seen_by_initial_weights(chosen, context);
  const std::unique_ptr<Source> source = source_of(chosen).survey(chosen, {.seen_before = before.seen}, context);
  DataFacts facts = source->facts();
  const Settings rough = resolve_recipe(chosen, facts).settings;
  Plan plan{.data = source->open(rough, prepare_machine(rough))};
  facts.training_images = plan.data->size(Part::train);
  Recipe recipe = resolve_recipe(chosen, facts);
  settle(recipe.settings, *plan.data);
  plan.settings = recipe.settings;
  if (!recipe.reason.empty()) plan.reasons.push_back(recipe.reason);
  if (plan.settings[kFlip] && !plan.settings.is_chosen(kFlip)) {
    // It refuses a model's faults at once, and not after the trial.
    const Network unused(plan.settings, plan.data->schema(), {}, {});
    const MirrorVerdict verdict = try_mirroring(plan.settings, *plan.data, context.watch);
    plan.settings.settle(kFlip, verdict.is_harmless ? "true" : "false");
    plan.reasons.push_back(
        fmt::format("Mirroring is {}, because {}", verdict.is_harmless ? "on" : "off", verdict.reason));
  }
  plan.seen = plan.data->info().seen;
  plan.seen.insert(plan.seen.end(), before.seen.begin(), before.seen.end());
  plan.unrecorded = before.unrecorded;
  return plan;
}

Plan plan_resume(const Path& folder, const Settings& chosen, DataContext& context) {
  return plan_stored(folder, chosen, {}, "resume", context);
}

Plan plan_continuation(const Path& folder, const Settings& chosen, DataContext& context) {
  const Settings stored = read_run_settings(folder);
  require(is_finished(folder), "{} is not finished: train it to its end with --resume first", folder.string());
  require<UsageError>(descends(stored), "{} took no steps, so it cannot take more", folder.string());
  require(std::filesystem::exists(folder / kStateFile), "{} has no {}: start from its weights with --init instead",
          folder.string(), kStateFile);
  Plan plan = plan_stored(folder, chosen,
                          {"steps", "epochs", "learning-rate", "rate-factors", "schedule", "warmup", "weight-decay",
                           "decay-factors", "clip", "validations"},
                          "continue", context);
  require<UsageError>(plan.settings[kSteps] > stored[kSteps],
                      "{} has taken {} steps, so --steps or --epochs must name a larger total", folder.string(),
                      stored[kSteps]);
  return plan;
}

}  // namespace infoflow

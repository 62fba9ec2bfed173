#include "ifm/training/trainer.h"

#include <algorithm>

#include "engine/checksum.h"
#include "ifm/analysis/evaluation.h"
#include "ifm/hub/hub.h"
#include "ifm/run/config_file.h"
#include "ifm/run/data_file.h"
#include "ifm/run/format1.h"
#include "ifm/run/model_file.h"
#include "ifm/settings/descent.h"
#include "ifm/settings/machine.h"
#include "ifm/training/catalogue.h"
#include "ifm/training/plan.h"
#include "models/pretrained.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;

bool is_first_rank() { return kernels::ranks().rank == 0; }

// Weights that were deleted are written again from the state.
bool is_whole(const Path& folder) {
  return is_finished(folder) && (fs::exists(weights_path(folder, kLastWeights)) || !fs::exists(folder / kStateFile));
}

bool holds_weights(const Path& folder) {
  return std::ranges::any_of(fs::directory_iterator(folder), [](const fs::directory_entry& entry) {
    return entry.path().extension() == ".safetensors";
  });
}

bool describes_run(const Settings& chosen) {
  return std::ranges::any_of(chosen.entries,
                             [](const auto& entry) { return setting_named(entry.first).role != Role::machine; });
}

// Otherwise a mistyped --out would start a run that nobody asked for.
void require_something_to_start(const TrainRequest& request) {
  require(describes_run(request.chosen) || !request.continue_from.empty(),
          "{} is not a run, so there is nothing to resume: check --out, or leave --resume out to start one",
          request.folder.string());
}

// Ranks that saw different files would train on, and never notice.
void require_agreement(const Plan& plan, const Path& folder, const std::string& stage) {
  std::string facts = fmt::format("{} {} {}", stage, plan.data->info().fingerprint, fs::absolute(folder).string());
  for (const auto& [name, value] : recipe_of(plan.settings)) facts += name + value;
  const std::int64_t own = checksum_of(facts);
  const bool is_largest = kernels::largest_of_ranks(own) == own;
  const bool is_least = kernels::largest_of_ranks(-own) == -own;
  require(is_largest && is_least,
          "the ranks differ in their settings, data or checkpoint: they must share the run's folder, or train --alone");
}

class Training {
 public:
  Training(const TrainRequest& request, Plan plan, const Control& control, const Watch& watch)
      : folder_(request.folder),
        origin_(is_run(folder_) ? folder_ : request.continue_from),
        plan_(std::move(plan)),
        control_(control),
        watch_(watch) {
    watch_.poll = [&control] {
      if (is_first_rank() && control.wants_to_stop()) throw Stopping();
    };
  }

  RunResult run() try {
    const bool has_state = !origin_.empty() && fs::exists(origin_ / kStateFile);
    if (has_state) checkpoint_ = Checkpoint::read(origin_);
    require_agreement(plan_, folder_, fmt::format("{} {}", checkpoint_.step, is_finished(folder_)));
    if (is_whole(folder_)) return RunResult::read(folder_);
    if (!has_state && holds_weights(folder_)) return is_first_rank() ? finish_without_state() : RunResult{};
    fit(has_state);
    return is_first_rank() ? test() : RunResult{};
  } catch (const Stopping&) {
    require(is_run(folder_), "stopped before the run had begun");
    fail("stopped and saved at step {}: add --resume to continue", checkpoint_.step);
  }

 private:
  const Settings& settings() const { return plan_.settings; }

  // A state lacks the frozen weights, and has all of the others.
  void initialize(const Network& network, bool has_state) const {
    // The model has found no fault with the settings by now, and the slow part is still to come.
    std::ranges::for_each(plan_.data->info().summary, watch_.say);
    std::ranges::for_each(plan_.reasons, watch_.say);
    if (has_state && settings()[kFreeze] == "none") return;
    if (has_state && fs::exists(weights_path(origin_, kLastWeights))) {
      const Path path = weights_path(origin_, kLastWeights);
      return import_tensors(network.model().tensors(), read_versioned(path).tensors, path.string());
    }
    if (!is_pretrained(settings())) return;
    const Path file = weights_file(settings()[kInit], {.cache = settings()[kCache], .progress = watch_.progress});
    if (!load_pretrained(network.model(), file) && settings()[kInit] != published_weights(settings()[kModel])) {
      watch_.say(fmt::format("The head in {} is for other classes, so this one starts afresh", settings()[kInit]));
    }
  }

  void restore(Learner& learner) {
    const std::vector<NamedTensor> state = learner.state();
    if (checkpoint_.state.contains("history") && learner.history()) {
      format1::widen_history(checkpoint_.state["history"], learner.history().extent(1));
    }
    import_tensors(state, checkpoint_.state, (origin_ / kStateFile).string());
    learner.counter().set(checkpoint_.step);
    if (origin_ == folder_) return;
    const std::vector<Phase> phases = learner.method().phases();
    const auto descent = std::ranges::find(phases, Phase::Kind::descent, &Phase::kind);
    checkpoint_.phase = static_cast<int>(descent - phases.begin());
  }

  // A new run's config comes first, since it makes the folder a run. An old one's tells how its data was read, until
  // data.json does.
  void write_description() const {
    const DataInfo& data = plan_.data->info();
    const DataRecord record{.fingerprint = data.fingerprint,
                            .rules = plan_.rules,
                            .left_out = data.left_out,
                            .seen = plan_.seen,
                            .unrecorded = plan_.unrecorded};
    const bool is_new = !is_run(folder_);
    if (is_new) write_file(folder_ / kConfigFile, to_toml(settings()));
    write_data_file(folder_, record);
    if (!is_new) write_file(folder_ / kConfigFile, to_toml(settings()));
    write_model_file(folder_, settings()[kModel], data.schema);
  }

  void fit(bool has_state) {
    Learner learner(settings(), *plan_.data, watch_, [&](const Network& network) { initialize(network, has_state); });
    // Recording finds the last faults in the settings, before anything is written.
    if (descends(settings())) learner.step();
    if (has_state) restore(learner);
    checkpoint_.data_fingerprint = plan_.data->info().fingerprint;
    Loop loop(learner, settings(), folder_, checkpoint_, control_, watch_);
    kernels::largest_of_ranks(0);  // no rank still reads the folder when the first writes to it
    if (!is_first_rank()) return loop.follow();
    if (has_state && origin_ != folder_) {
      // Before the folder is a run, which could otherwise be resumed from nothing.
      write_file(folder_ / kMetricsFile, read_file(origin_ / kMetricsFile));
      checkpoint_.write(folder_);
    }
    write_description();
    loop.lead();
  }

  // The model is never trained over: if it is the final one, it only lacks its result.
  RunResult finish_without_state() {
    const Path last = weights_path(folder_, kLastWeights);
    require(fs::exists(last), "{} has weights but no {}, so it cannot resume: choose another --out", folder_.string(),
            kStateFile);
    const StoredWeights weights = read_weights(folder_, kLastWeights, {});
    require(weights.step == steps_of(settings()) && !weights.is_provisional,
            "{} has no {}, so it cannot resume. Its weights of step {} are kept: start from them with --init {}",
            folder_.string(), kStateFile, weights.step, last.string());
    watch_.say("Training had ended, so the weights are only tested");
    return test();
  }

  RunResult test() const {
    RunResult result = evaluate(StoredRun(folder_, settings(), plan_.data->target()), *plan_.data, watch_);
    result.seconds = checkpoint_.seconds;
    result.write(folder_);
    for (Sink* sink : control_.sinks) sink->finished(*plan_.data, result);
    return result;
  }

  Path folder_, origin_;  // the state comes from the second, if there is one
  Plan plan_;
  const Control& control_;
  Watch watch_;
  Checkpoint checkpoint_;
};

Plan plan_for(const TrainRequest& request, DataContext& context) {
  if (is_run(request.folder)) return plan_resume(request.folder, request.chosen, context);
  if (request.resume) require_something_to_start(request);
  if (!request.continue_from.empty()) return plan_continuation(request.continue_from, request.chosen, context);
  return plan_new_run(request.chosen, context);
}

}  // namespace

RunResult train(const TrainRequest& request, const Control& control, DataContext& context) {
  const auto lock = is_first_rank() ? std::make_unique<RunLock>(request.folder, request.resume) : nullptr;
  kernels::largest_of_ranks(0);  // no rank reads the folder before it is locked
  // There is nothing to compare, so its data need not be at hand.
  const bool is_alone = kernels::ranks().count == 1;
  if (is_alone && is_whole(request.folder) && is_run(request.folder) && !describes_run(request.chosen)) {
    // These refuse a damaged file, or one of a newer format.
    read_run_settings(request.folder);
    if (fs::exists(request.folder / kStateFile)) Checkpoint::read(request.folder);
    return RunResult::read(request.folder);
  }
  return Training(request, plan_for(request, context), control, context.watch).run();
}

}  // namespace infoflow

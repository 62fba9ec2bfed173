#include "ifm/trainer.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "engine/checksum.h"
#include "engine/scope.h"
#include "ifm/metrics_log.h"
#include "models/pretrained.h"

namespace infoflow {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kLogSteps = Learner::kHistoryRows;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

// Fills in what "auto", zero, relative paths and --epochs stand for.
Settings fully_resolved(Settings settings, const Target& target, const Dataset& data) {
  settings.device = target.device.name();
  settings.precision = target.precision();
  settings.threads = kernels::cpu::thread_count();
  for (std::string* path : settings.paths()) {
    if (path->empty()) continue;
    // A manifest's paths start from its own folder, even if it is a link.
    const Path whole = std::filesystem::absolute(*path);
    *path = is_directory(whole) ? canonical(whole) : weakly_canonical(whole.parent_path()) / whole.filename();
  }
  if (!settings.data.empty()) settings.size = data.schema().input.size;
  const std::vector<std::string> figures = figure_names(data.schema());
  for (const std::string& figure : settings.select) {
    require<UsageError>(std::ranges::count(figures, figure) > 0, "with this data, --select must be among {}, not '{}'",
                        fmt::join(figures, ", "), figure);
  }
  if (settings.epochs > 0) {
    const double steps = std::ceil(std::exchange(settings.epochs, 0) * data.size(Part::train) / settings.batch);
    require<UsageError>(steps <= 1e9, "--epochs comes to {} steps, and the limit is 1000000000", steps);
    settings.steps = static_cast<int>(steps);
  }
  return settings;
}

// The run's own settings, but for what cannot move with it.
Settings settings_to_resume(const Path& folder, const Overrides& overrides) {
  const Settings stored = read_run_settings(folder);
  Overrides machine;
  // What one process chose for itself is not for all ranks.
  if (kernels::ranks().count > 1) {
    machine = {{"device", stored.device.substr(0, stored.device.find(':'))}, {"threads", "0"}};
  }
  if (stored.precision == "tf32" && overrides.contains("device") && overrides.at("device") == "cpu") {
    machine["precision"] = "fp32";
  }
  return read_run_settings(folder, merged(machine, overrides));
}

bool is_first_rank() { return kernels::ranks().rank == 0; }

// Leaves the loop, or a long pass, when a stop is asked for.
struct Stopping {};

class Training {
 public:
  Training(const Settings& settings, const Dataset& data, const Target& target, Path folder, TrainingObserver& observer)
      : settings_(settings),
        data_(data),
        target_(target),
        folder_(std::move(folder)),
        observer_(observer),
        learner_(settings, data, target),
        checkpoint_{.data_fingerprint = data.fingerprint()} {
    learner_.step();
    if (is_first_rank()) validator_ = std::make_unique<Evaluator>(learner_, data, Split{Part::validation});
  }

  // Returns false if the file's head is for other classes.
  bool start_from(const Path& weights) const { return load_pretrained(learner_.model(), weights); }

  void restore() {
    checkpoint_ = Checkpoint::read(folder_);
    data_.require_unchanged(checkpoint_.data_fingerprint, folder_);
    import_tensors(learner_.state(), checkpoint_.state, (folder_ / kStateFile).string());
    learner_.counter().set(step_ = checkpoint_.step);
  }

  bool is_finished() const { return step_ == settings_.steps && std::filesystem::exists(folder_ / kResultFile); }

  // Ranks that saw different files would train on, and never notice.
  void require_agreement() const {
    std::string facts = fmt::format("{} {} {} {}", step_, is_finished(), data_.fingerprint(),
                                    std::filesystem::absolute(folder_).string());
    for (const auto& [name, value] : recipe_of(settings_)) facts += name + value;
    const std::int64_t own = checksum_of(facts);
    const bool is_largest = kernels::largest_of_ranks(own) == own;
    require(
        kernels::largest_of_ranks(-own) == -own && is_largest,
        "the ranks differ in their settings, data or checkpoint: they must share the run's folder, or train --alone");
  }

  // For all ranks but the first. After a stop, that one saves and ends the job.
  void follow() {
    while (step_ < settings_.steps) {
      advance(next_validation());
      any_rank_wants_to_stop();
    }
    target_.device.synchronize();
  }

  RunResult lead() {
    MetricsLog log(folder_ / kMetricsFile, learner_.terms(), checkpoint_.metrics_bytes);
    observer_.started(settings_, data_, target_, learner_.terms(), step_);
    const Poll poll = [&] {
      if (observer_.wants_to_stop()) throw Stopping();
    };
    try {
      train_to_the_end(log, poll);
      save(log);
      RunResult result = test_weights(folder_, learner_, data_, checkpoint_, {}, poll);
      observer_.tested(settings_, data_, checkpoint_, result);
      write_file(folder_ / kResultFile, json_text(result.to_json()));
      return result;
    } catch (const Stopping&) {
      // Testing loads other weights into the model, and begins only after the last save.
      if (checkpoint_.step < step_ || checkpoint_.validation_due) save(log);
      fail("stopped and saved at step {}: add --resume to continue", step_);
    }
  }

 private:
  void train_to_the_end(MetricsLog& log, const Poll& poll) {
    if (checkpoint_.validation_due) validate(log, poll);
    while (step_ < settings_.steps) {
      const int validation = next_validation();
      const Clock::time_point start = Clock::now();
      advance(validation);
      const std::vector<double> means = recent_means();
      checkpoint_.seconds += seconds_since(start);
      if (step_ % kLogSteps == 0 || step_ == settings_.steps) log.add_terms(step_, means);
      observer_.advanced({step_, settings_.steps, means});
      checkpoint_.validation_due = step_ == validation;
      if (any_rank_wants_to_stop()) throw Stopping();
      if (checkpoint_.validation_due) validate(log, poll);
      if (step_ < settings_.steps && seconds_since(last_save_) >= settings_.checkpoint_seconds) save(log);
    }
  }

  bool any_rank_wants_to_stop() const { return kernels::largest_of_ranks(observer_.wants_to_stop() ? 1 : 0) > 0; }

  int next_validation() const {
    const std::int64_t count = settings_.validations;
    const std::int64_t index = step_ * count / settings_.steps + 1;
    return static_cast<int>((index * settings_.steps + count - 1) / count);
  }

  // A GPU's steps are queued in runs, since reading their terms waits for them.
  void advance(int limit) {
    const Scope scope("steps");
    const int run = target_.device.is_cuda() ? kLogSteps : 1;
    for (const int end = std::min(limit, (step_ / run + 1) * run); step_ < end; ++step_) {
      observer_.run_step(learner_.staged_step(step_));
    }
  }

  [[noreturn]] void diverge(const std::string& cause) const {
    const std::string kept = checkpoint_.step > 0 ? fmt::format("the checkpoint of step {} is kept", checkpoint_.step)
                                                  : "no checkpoint had been saved yet";
    fail<Diverged>("training diverged: {}; {}. Try a lower --learning-rate or --ifm-weight, or --clip", cause, kept);
  }

  // Over the steps since the last whole multiple of kLogSteps.
  std::vector<double> recent_means() const {
    const std::vector<float> history = learner_.history().to_floats();
    const int rows = (step_ - 1) % kLogSteps + 1;
    std::vector<double> means(learner_.terms().size());
    for (int row = 0; row < rows; ++row) {
      for (std::size_t term = 0; term < means.size(); ++term) {
        const float value = history[row * means.size() + term];
        if (!std::isfinite(value)) {
          diverge(fmt::format("{} became {} at step {}", learner_.terms()[term].name, value, step_ - rows + row + 1));
        }
        means[term] += static_cast<double>(value) / rows;
      }
    }
    return means;
  }

  void validate(MetricsLog& log, const Poll& poll) {
    const Scope scope("validate");
    const Scores scores = validator_->run(poll);
    checkpoint_.validation_due = false;
    log.add_validation(step_, scores);
    observer_.validated(step_, scores);
    for (const std::string& figure : settings_.select) {
      Selection& best = checkpoint_.selections[selection_name(figure)];
      // A small validation set gives ties, and the later weights are the surer.
      if (scores[figure] >= best.score) best = {scores[figure], step_, export_tensors(learner_.weights())};
    }
  }

  // The state is written last: a run that is killed before then resumes from the one before, and writes the rest again.
  void save(const MetricsLog& log) {
    const Scope scope("checkpoint");
    TensorMap state = export_tensors(learner_.state());
    for (const auto& [name, tensor] : state) {
      if (!std::ranges::all_of(tensor.values, [](float value) { return std::isfinite(value); })) {
        diverge(fmt::format("{} is not finite at step {}", name, step_));
      }
    }
    write_weights(folder_, kLastWeights, export_tensors(learner_.weights()), step_);
    for (const auto& [name, best] : checkpoint_.selections) write_weights(folder_, name, best.weights, best.step);
    checkpoint_.state = std::move(state);
    checkpoint_.step = step_;
    checkpoint_.metrics_bytes = log.flush();
    checkpoint_.write(folder_);
    flush_to_disk(folder_);
    last_save_ = Clock::now();
  }

  const Settings& settings_;
  const Dataset& data_;
  const Target& target_;
  Path folder_;
  TrainingObserver& observer_;
  Learner learner_;
  std::unique_ptr<Evaluator> validator_;
  Checkpoint checkpoint_;
  int step_ = 0;
  Clock::time_point last_save_ = Clock::now();
};

}  // namespace

RunResult train(const Overrides& overrides, const Path& folder, bool resume, TrainingObserver& observer,
                DataContext& context) {
  const auto lock = is_first_rank() ? std::make_unique<RunLock>(folder, resume) : nullptr;
  kernels::largest_of_ranks(0);  // no rank reads the folder before it is locked
  const bool has_config = std::filesystem::exists(folder / kConfigFile);
  const Settings requested = has_config ? settings_to_resume(folder, overrides) : resolve_settings(overrides);
  const Target target = prepare_machine(requested);
  const std::unique_ptr<Dataset> data = open_dataset(requested, target, context);
  const Settings settings = fully_resolved(requested, target, *data);
  if (has_config) {
    const std::string difference = first_difference(read_run_settings(folder), settings);
    require<UsageError>(difference.empty(), "cannot resume {}: {}", folder.string(), difference);
  }
  Training training(settings, *data, target, folder, observer);
  if (std::filesystem::exists(folder / kStateFile)) {
    training.restore();
  } else if (!settings.init.empty() && !training.start_from(settings.init)) {
    context.say(fmt::format("The head in {} is for other classes, so this one starts afresh", settings.init));
  }
  training.require_agreement();
  if (!is_first_rank()) {
    training.follow();
    return {};
  }
  if (training.is_finished()) return RunResult::read(folder);
  write_file(folder / kConfigFile, to_toml(settings));
  write_model_file(folder, settings, data->schema());
  return training.lead();
}

}  // namespace infoflow

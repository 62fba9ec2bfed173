#include "ifm/trainer.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "engine/scope.h"
#include "ifm/metrics_log.h"

namespace infoflow {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kLogSteps = Learner::kHistoryRows;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

// Fills in what "auto", zero and --epochs stand for.
Settings fully_resolved(Settings settings, const Target& target, const Dataset& data) {
  settings.device = target.device.name();
  settings.precision = target.precision();
  settings.threads = kernels::cpu::thread_count();
  for (std::string* path : {&settings.mnist, &settings.textures}) {
    if (!path->empty()) *path = std::filesystem::canonical(*path).string();
  }
  if (settings.epochs > 0) {
    const double steps = std::ceil(std::exchange(settings.epochs, 0) * data.size(Part::train) / settings.batch);
    require<UsageError>(steps <= 1e9, "--epochs comes to {} steps, and the limit is 1000000000", steps);
    settings.steps = static_cast<int>(steps);
  }
  return settings;
}

// Keeps the run's precision, so that its figures come out the same, except for tf32, which a CPU lacks.
Settings settings_for_any_machine(const Path& folder, const Overrides& overrides) {
  Overrides machine{{"device", "auto"}, {"threads", "0"}};
  if (read_run_settings(folder).precision == "tf32") machine["precision"] = "fp32";
  return read_run_settings(folder, merged(machine, overrides));
}

// Leaves the model with whichever weights it tested last. Files that hold the same ones are tested once.
RunResult test_weights(const Path& folder, const Learner& learner, const Dataset& data, const Target& target,
                       const Checkpoint& checkpoint) {
  const Scope scope("test");
  RunResult result{checkpoint.step,     checkpoint.seconds,
                   data.description(),  fmt::format("{} in {}", target.device.description(), target.precision()),
                   data.is_synthetic(), {{kLastWeights, checkpoint.step}}};
  for (const auto& [name, selection] : checkpoint.selections) result.weights.push_back({name, selection.step});
  std::vector<std::pair<TensorMap, Accuracy>> tested;
  for (WeightsResult& weights : result.weights) {
    load_weights(learner.model(), folder, weights.name);
    TensorMap values = export_tensors(learner.model().tensors());
    const auto same = std::ranges::find(tested, values, &std::pair<TensorMap, Accuracy>::first);
    weights.test = same != tested.end()
                       ? same->second
                       : tested.emplace_back(std::move(values), measure_accuracy(learner, data, Part::test)).second;
  }
  return result;
}

class Training {
 public:
  Training(const Settings& settings, const Dataset& data, const Target& target, Path folder, TrainingObserver& observer)
      : settings_(settings),
        data_(data),
        target_(target),
        folder_(std::move(folder)),
        observer_(observer),
        learner_(settings, data, target),
        validator_(learner_, data, {Part::validation, false}),
        checkpoint_{.data_fingerprint = data.fingerprint()} {
    learner_.step();
  }

  void restore() {
    checkpoint_ = Checkpoint::read(folder_);
    require(checkpoint_.data_fingerprint == data_.fingerprint(),
            "cannot resume {}: the data is not what it was trained on", folder_.string());
    import_tensors(learner_.state(), checkpoint_.state, (folder_ / kStateFile).string());
    learner_.counter().set(step_ = checkpoint_.step);
  }

  bool is_finished() const { return step_ == settings_.steps && std::filesystem::exists(folder_ / kResultFile); }

  RunResult run() {
    MetricsLog log(folder_ / kMetricsFile, learner_.terms(), checkpoint_.metrics_bytes);
    observer_.started(settings_, data_, target_, learner_.terms(), step_);
    while (step_ < settings_.steps) {
      const int validation = next_validation();
      const Clock::time_point start = Clock::now();
      advance(validation);
      const std::vector<double> means = recent_means();
      checkpoint_.seconds += seconds_since(start);
      if (step_ % kLogSteps == 0 || step_ == settings_.steps) log.add_terms(step_, means);
      observer_.advanced({step_, settings_.steps, means});
      if (step_ == validation) validate(log);
      if (step_ == settings_.steps) break;
      const bool stopping = observer_.wants_to_stop();
      if (stopping || seconds_since(last_save_) >= settings_.checkpoint_seconds) save(log);
      require(!stopping, "stopped and saved at step {}: add --resume to continue", step_);
    }
    save(log);
    RunResult result = test_weights(folder_, learner_, data_, target_, checkpoint_);
    observer_.tested(settings_, data_, checkpoint_, result);
    write_file(folder_ / kResultFile, result.to_json().dump() + '\n');
    return result;
  }

 private:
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
      observer_.run_step(learner_.step());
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

  void validate(MetricsLog& log) {
    const Scope scope("validate");
    const Scores scores = validator_.run();
    log.add_validation(step_, scores);
    observer_.validated(step_, scores);
    for (const auto& [name, score] :
         {std::pair("best-digit", scores.digit), std::pair("best-texture", scores.texture)}) {
      Selection& best = checkpoint_.selections[name];
      if (score > best.score) best = {score, step_, export_tensors(learner_.model().tensors())};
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
    write_weights(folder_, kLastWeights, export_tensors(learner_.model().tensors()));
    for (const auto& [name, selection] : checkpoint_.selections) write_weights(folder_, name, selection.weights);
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
  Evaluator validator_;
  Checkpoint checkpoint_;
  int step_ = 0;
  Clock::time_point last_save_ = Clock::now();
};

}  // namespace

RunResult train(const Overrides& overrides, const Path& folder, bool resume, TrainingObserver& observer,
                DataCache& cache) {
  const RunLock lock(folder, resume);
  const bool has_config = std::filesystem::exists(folder / kConfigFile);
  const Settings requested = has_config ? read_run_settings(folder, overrides) : resolve_settings(overrides);
  const Target target = prepare_machine(requested);
  const Dataset data(requested, target, cache);
  const Settings settings = fully_resolved(requested, target, data);
  if (has_config) {
    const std::string difference = first_difference(read_run_settings(folder), settings);
    require<UsageError>(difference.empty(), "cannot resume {}: {}", folder.string(), difference);
  }
  Training training(settings, data, target, folder, observer);
  if (std::filesystem::exists(folder / kStateFile)) training.restore();
  if (training.is_finished()) return RunResult::read(folder);
  write_file(folder / kConfigFile, to_toml(settings));
  return training.run();
}

OpenRun::OpenRun(const Path& folder, const Overrides& overrides, DataCache& cache)
    : settings(settings_for_any_machine(folder, overrides)),
      target(prepare_machine(settings)),
      data(settings, target, cache),
      checkpoint(Checkpoint::read(folder)),
      learner(settings, data, target) {
  learner.import_weights(checkpoint.state, (folder / kStateFile).string());
}

RunResult evaluate_run(const Path& folder, const OpenRun& run) {
  return test_weights(folder, run.learner, run.data, run.target, run.checkpoint);
}

}  // namespace infoflow

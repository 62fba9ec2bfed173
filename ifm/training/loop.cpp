#include "ifm/training/loop.h"

#include <algorithm>
#include <cmath>

#include "engine/scope.h"
#include "ifm/run/weights_file.h"
#include "ifm/settings/descent.h"
#include "ifm/settings/machine.h"

namespace infoflow {
namespace {

constexpr int kLeastLogPoints = 20;

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

bool sets_weights(const Phase& phase) { return phase.kind != Phase::Kind::infer; }

}  // namespace

Loop::Loop(Learner& learner, const Settings& settings, Path folder, Checkpoint& checkpoint, const Control& control,
           const Watch& watch)
    : learner_(learner),
      settings_(settings),
      data_(learner.inference().data()),
      folder_(std::move(folder)),
      checkpoint_(checkpoint),
      control_(control),
      watch_(watch),
      phases_(learner.method().phases()),
      steps_(steps_of(settings)),
      log_interval_(std::clamp(steps_ / kLeastLogPoints, 1, Learner::kHistoryRows)),
      saved_step_(checkpoint_.step),
      log_(folder_ / kMetricsFile, checkpoint_.metrics_bytes),
      sinks_(control.sinks) {
  sinks_.insert(sinks_.begin(), &log_);
}

void Loop::lead() {
  Start start{.settings = settings_, .data = data_, .terms = learner_.terms(), .step = checkpoint_.step};
  if (steps_ > 0) start.terms.push_back({.name = "learning-rate", .unit = "the model's", .kind = TermKind::rate});
  for (Sink* sink : sinks_) sink->started(start);
  try {
    if (checkpoint_.validation_due) validate();
    while (checkpoint_.phase < std::ssize(phases_)) {
      const Phase& phase = phases_[checkpoint_.phase];
      phase.kind == Phase::Kind::descent ? descend() : run_whole(phase);
    }
  } catch (const Stopping&) {
    if (checkpoint_.step > 0) learner_.refresh_norms();
    save();
    throw;
  }
  save();
}

void Loop::follow() {
  const Watch silent;
  for (const Phase& phase : std::span(phases_).subspan(checkpoint_.phase)) {
    if (phase.kind != Phase::Kind::descent) {
      // Each rank needs the tables for its steps. What comes after the last step is the first rank's alone.
      if (checkpoint_.step < steps_) phase.run({.inference = learner_.inference(), .watch = silent});
      continue;
    }
    while (checkpoint_.step < steps_) {
      advance();
      any_rank_wants_to_stop();
    }
  }
  data_.target().device.synchronize();
}

void Loop::descend() {
  const Schedule rate = optimizer_options(settings_).learning_rate;
  while (checkpoint_.step < steps_) {
    const int validation = next_validation();
    const Clock::time_point start = Clock::now();
    advance();
    const int step = checkpoint_.step;
    Progress progress{.step = step,
                      .steps = steps_,
                      .terms = recent_means(),
                      .is_log_point = step % log_interval_ == 0 || step == steps_};
    checkpoint_.seconds += seconds_since(start);
    progress.terms.push_back(rate.at(step - 1));
    for (Sink* sink : sinks_) sink->advanced(progress);
    checkpoint_.validation_due = step == validation;
    if (any_rank_wants_to_stop()) throw Stopping();
    if (checkpoint_.validation_due) validate();
    if (step < steps_) save_if_due();
  }
  ++checkpoint_.phase;
}

void Loop::run_whole(const Phase& phase) {
  const Scope scope(phase.name);
  save_if_due();
  watch_.poll();
  const Clock::time_point start = Clock::now();
  phase.run({.inference = learner_.inference(), .watch = watch_});
  checkpoint_.seconds += seconds_since(start);
  ++checkpoint_.phase;
  if (phase.kind != Phase::Kind::fit) return;
  checkpoint_.selections.clear();
  checkpoint_.validation_due = true;
  validate();
}

// A GPU's steps are queued in runs, since reading their terms waits for them.
void Loop::advance() {
  const Scope scope("steps");
  const int run = data_.target().device.is_cuda() ? log_interval_ : 1;
  const int end = std::min(next_validation(), (checkpoint_.step / run + 1) * run);
  for (; checkpoint_.step < end; ++checkpoint_.step) control_.run_step(learner_.staged_step(checkpoint_.step));
}

int Loop::next_validation() const {
  const std::int64_t count = settings_[kValidations];
  const std::int64_t index = checkpoint_.step * count / steps_ + 1;
  return static_cast<int>((index * steps_ + count - 1) / count);
}

bool Loop::any_rank_wants_to_stop() const { return kernels::largest_of_ranks(control_.wants_to_stop() ? 1 : 0) > 0; }

void Loop::diverge(const std::string& cause) const {
  const std::string kept = saved_step_ > 0 ? fmt::format("the checkpoint of step {} is kept", saved_step_)
                                           : "no checkpoint had been saved yet";
  const bool has_flows = std::ranges::count(learner_.terms(), TermKind::flow, &TermInfo::kind) > 0;
  fail<Diverged>("training diverged: {}; {}. Try a lower --learning-rate{}, or --clip", cause, kept,
                 has_flows ? " or --ifm-weight" : "");
}

// Over the steps since the log's last point.
std::vector<double> Loop::recent_means() const {
  const std::vector<float> history = learner_.history().to_floats();
  const std::vector<TermInfo>& terms = learner_.terms();
  const int rows = (checkpoint_.step - 1) % log_interval_ + 1;
  std::vector<double> means(terms.size());
  for (int step = checkpoint_.step - rows; step < checkpoint_.step; ++step) {
    for (std::size_t term = 0; term < terms.size(); ++term) {
      const float value = history[step % Learner::kHistoryRows * terms.size() + term];
      if (!std::isfinite(value) && terms[term].kind != TermKind::accuracy) {
        diverge(fmt::format("{} became {} at step {}", terms[term].name, value, step + 1));
      }
      means[term] += static_cast<double>(value) / rows;
    }
  }
  return means;
}

void Loop::validate() {
  const Scope scope("validate");
  if (checkpoint_.step > 0) learner_.refresh_norms();
  const Scores scores = score(learner_.inference(), Part::validation);
  checkpoint_.validation_due = false;
  if (data_.size(Part::validation) == 0) return;
  for (Sink* sink : sinks_) sink->validated(checkpoint_.step, scores);
  for (const std::string& figure : settings_[kSelect]) {
    Selection& best = checkpoint_.selections[selection_name(figure)];
    // A small validation set gives ties, and the later weights are the surer.
    if (scores[figure] < best.score) continue;
    best = {.score = scores[figure],
            .step = checkpoint_.step,
            .weights = export_tensors(learner_.network().changing_weights())};
  }
}

void Loop::save_if_due() {
  if (seconds_since(last_save_) >= settings_[kCheckpointSeconds]) save();
}

// A head that nothing has fitted yet must not pass for a model.
void Loop::write_weights_files() const {
  const auto next = phases_.begin() + checkpoint_.phase;
  if (checkpoint_.step == 0 && std::none_of(phases_.begin(), next, sets_weights)) return;
  const std::vector<HeadInfo>& heads = method_of(settings_).heads;
  const bool will_be_fitted = std::ranges::count(next, phases_.end(), Phase::Kind::fit, &Phase::kind) > 0;
  StoredWeights last{.tensors = export_tensors(learner_.network().weights()),
                     .step = checkpoint_.step,
                     .is_provisional = will_be_fitted};
  for (const auto& [name, best] : checkpoint_.selections) {
    StoredWeights selected{.tensors = best.weights, .step = best.step, .is_provisional = will_be_fitted};
    selected.tensors.insert(last.tensors.begin(), last.tensors.end());  // the frozen ones
    write_weights(folder_, name, heads, std::move(selected));
  }
  write_weights(folder_, kLastWeights, heads, std::move(last));
}

// The state is written last, so a run that is killed before then resumes from the one before. Only the first state
// comes first: weights with no state beside them then always mean that someone has deleted it.
void Loop::save() {
  const Scope scope("checkpoint");
  checkpoint_.state = export_tensors(learner_.state());
  for (const auto& [name, tensor] : checkpoint_.state) {
    if (name != "history" && !std::ranges::all_of(tensor.values, [](float value) { return std::isfinite(value); })) {
      diverge(fmt::format("{} is not finite at step {}", name, checkpoint_.step));
    }
  }
  checkpoint_.metrics_bytes = log_.flush();
  const bool is_first = !std::filesystem::exists(folder_ / kStateFile);
  if (is_first) checkpoint_.write(folder_);
  write_weights_files();
  if (!is_first) checkpoint_.write(folder_);
  flush_to_disk(folder_);
  saved_step_ = checkpoint_.step;
  last_save_ = Clock::now();
}

}  // namespace infoflow

#include "ifm/run/tensorboard_log.h"

#include <algorithm>
#include <chrono>

#include "ifm/run/config_file.h"
#include "ifm/run/metrics_log.h"
#include "ifm/run/result_file.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTrain = "train/";
constexpr const char* kValidation = "validation/";
constexpr const char* kLoss = "loss";
constexpr std::size_t kDigits = 6;

double now() { return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count(); }

// Ours alone, by their numbers: other tools may write their events into a run's folder too.
std::map<int, Path> event_files(const Path& folder) {
  std::map<int, Path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kEventsPrefix)) continue;
    const std::string number = name.substr(kEventsPrefix.size());
    if (number.size() == kDigits && number.find_first_not_of("0123456789") == std::string::npos) {
      files[std::stoi(number)] = entry.path();
    }
  }
  return files;
}

std::vector<Figure> with_loss(const Scores& scores) {
  std::vector<Figure> figures = scores.figures;
  figures.push_back({.name = kLoss, .value = scores.loss});
  return figures;
}

std::vector<ScalarEvent> logged_scalars(const Path& log) {
  if (!fs::exists(log)) return {};
  const Metrics metrics = Metrics::read(log);
  std::vector<ScalarEvent> scalars;
  const auto add = [&](const std::string& tag, const Curve& curve) {
    for (const auto& [step, value] : curve.points) {
      scalars.push_back({.tag = tag, .step = step, .value = static_cast<float>(value), .time = now()});
    }
  };
  for (const auto& [kind, curves] : metrics.terms) {
    for (const Curve& curve : curves) add(kTrain + curve.name, curve);
  }
  for (const Curve& curve : metrics.validation) add(kValidation + curve.name, curve);
  add(std::string(kValidation) + kLoss, metrics.validation_loss);
  return scalars;
}

}  // namespace

void TensorBoardLog::started(const Start& start) {
  terms_ = start.terms;
  open();
}

void TensorBoardLog::advanced(const Progress& progress) {
  if (!progress.is_log_point) return;
  std::vector<Figure> figures;
  figures.reserve(terms_.size());
  for (std::size_t index = 0; index < terms_.size(); ++index) {
    figures.push_back({.name = terms_[index].name, .value = progress.terms[index]});
  }
  add(progress.step, kTrain, figures);
}

void TensorBoardLog::validated(int step, const Scores& scores) { add(step, kValidation, with_loss(scores)); }

void TensorBoardLog::tested(const RunResult& result) {
  if (file_.empty()) open();
  for (const WeightsResult& weights : result.weights) {
    add(weights.step, fmt::format("test/{}/", weights.name), weights.test.figures);
  }
}

void TensorBoardLog::open() {
  for (const ScalarEvent& scalar : logged_scalars(folder_ / kMetricsFile)) scalars_[{scalar.step, scalar.tag}] = scalar;
  // The log has no times, so they come from the file that is replaced.
  for (const auto& [number, path] : event_files(folder_)) {
    for (const ScalarEvent& earlier : read_scalars(read_file(path))) {
      const auto kept = scalars_.find({earlier.step, earlier.tag});
      if (kept != scalars_.end()) kept->second.time = earlier.time;
    }
  }
  write_anew();
}

// A head that is fitted after the last step is validated at that step again, and its figures replace the earlier ones.
void TensorBoardLog::add(int step, const std::string& prefix, const std::vector<Figure>& figures) {
  std::string records;
  bool repeats = false;
  for (const auto& [name, value] : figures) {
    if (!std::isfinite(value)) continue;
    const ScalarEvent scalar{.tag = prefix + name, .step = step, .value = static_cast<float>(value), .time = now()};
    repeats |= scalars_.contains({step, scalar.tag});
    scalars_[{step, scalar.tag}] = scalar;
    records += scalar_record(scalar);
  }
  repeats ? write_anew() : append_to_file(file_, records);
}

// Under the next number, since a TensorBoard that is running never reads a file's start again. Earlier files are
// emptied and stay, since it would wait forever for one that is gone.
void TensorBoardLog::write_anew() {
  const std::map<int, Path> earlier = event_files(folder_);
  const auto first = std::ranges::min_element(scalars_, {}, [](const auto& each) { return each.second.time; });
  std::string records = opening_records(read_run_settings(folder_), scalars_.empty() ? now() : first->second.time);
  for (const auto& [key, scalar] : scalars_) records += scalar_record(scalar);
  file_ = folder_ / fmt::format("{}{:0{}}", kEventsPrefix, earlier.empty() ? 1 : earlier.rbegin()->first + 1, kDigits);
  write_file(file_, records);
  for (const auto& [number, path] : earlier) fs::resize_file(path, 0);
}

}  // namespace infoflow

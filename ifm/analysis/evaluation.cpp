#include "ifm/analysis/evaluation.h"

#include <algorithm>

#include "engine/scope.h"
#include "ifm/analysis/inference.h"

namespace infoflow {
namespace {

Names all_results(const StoredRun& run) {
  Names names = run.weights_names();
  for (const HeadInfo& head : run.heads()) {
    if (head.reads == HeadInfo::Reads::label) names.push_back(run.default_weights() + head.suffix());
  }
  return names;
}

// One set of weights, which several files may hold.
class Tester {
 public:
  Tester(const StoredRun& run, const StoredWeights& weights, const Dataset& data, const Watch& watch)
      : tensors_(weights.tensors),
        network_(run.network(weights, data.schema())),
        inference_(network_, data, run.settings(), watch) {}

  bool holds(const StoredWeights& weights) const { return tensors_ == weights.tensors; }
  const Scores& scores_of(const std::string& head) {
    if (!scores_.contains(head)) scores_[head] = score(inference_, Part::test, head);
    return scores_.at(head);
  }

 private:
  TensorMap tensors_;
  Network network_;
  Inference inference_;
  std::map<std::string, Scores> scores_;
};

}  // namespace

RunResult describe_test(const Dataset& data) {
  return {.data = data.info().description,
          .machine = fmt::format("{} in {}", data.target().device.description(), data.target().precision()),
          .synthetic = data.info().synthetic,
          .seen_left_out = data.info().seen_left_out};
}

RunResult evaluate(const StoredRun& run, const Dataset& data, const Watch& watch, Names names) {
  const Scope scope("test");
  require(data.size(Part::test) > 0, "{} has no image to test that the run has not seen: name others with --data",
          data.info().description);
  RunResult result = describe_test(data);
  if (names.empty()) names = all_results(run);
  std::deque<Tester> testers;
  std::map<std::string, std::pair<int, Tester*>> files;
  for (const std::string& name : names) {
    const auto [file, head] = WeightsName::parse(name, run.heads());
    if (!files.contains(file)) {
      const StoredWeights weights = run.read(file);
      const auto same = std::ranges::find_if(testers, [&](const Tester& each) { return each.holds(weights); });
      files[file] = {weights.step, same == testers.end() ? &testers.emplace_back(run, weights, data, watch) : &*same};
    }
    const auto [step, tester] = files.at(file);
    result.weights.push_back({.name = name, .step = step, .test = tester->scores_of(head)});
    result.steps = std::max(result.steps, step);
  }
  return result;
}

}  // namespace infoflow

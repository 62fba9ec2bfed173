#include "ifm/methods/balance.h"

#include <algorithm>

#include "engine/ops.h"

namespace infoflow {
namespace {

const Setting<std::string> kBalance(
    {.name = "balance",
     .help = "Weight the training images so that all classes, or all groups, count alike",
     .fallback = "none",
     .choices = one_of({"none", "classes", "groups"})});

}  // namespace

const SettingGroup kBalanceSettings{.title = "Balancing", .settings = {&kBalance}};

std::vector<float> balancing_weights(const std::vector<int>& labels, const std::vector<int>& cues) {
  std::map<int, std::map<int, int>> counts;
  for (std::size_t index = 0; index < labels.size(); ++index) ++counts[labels[index]][cues[index]];
  std::vector<float> weights(labels.size());
  for (std::size_t index = 0; index < labels.size(); ++index) {
    const std::map<int, int>& of_class = counts.at(labels[index]);
    const auto shares = static_cast<double>(counts.size() * of_class.size() * of_class.at(cues[index]));
    weights[index] = static_cast<float>(static_cast<double>(labels.size()) / shares);
  }
  return weights;
}

Balance::Balance(const Settings& settings, const Dataset& data) {
  if (settings[kBalance] == "none") return;
  const Schema& schema = data.schema();
  const bool by_groups = settings[kBalance] == "groups";
  std::vector<int> labels;
  std::vector<int> cues;
  for (const Example& example : data.examples({.part = Part::train})) {
    labels.push_back(example.label);
    cues.push_back(by_groups ? example.cue : 0);
  }
  const auto is_known = [&](int cue) { return schema.is_known(cue); };
  require<UsageError>(!by_groups || (!schema.attributes.empty() && std::ranges::any_of(cues, is_known)),
                      "--balance groups needs training images whose attributes are known: try --balance classes");
  weights_ = balancing_weights(labels, cues);
  std::vector<float> table(count_elements({schema.classes(), schema.cues()}), 1.0F);
  for (std::size_t index = 0; index < labels.size(); ++index) {
    std::fill_n(&table[labels[index] * schema.cues() + cues[index]], by_groups ? 1 : schema.cues(), weights_[index]);
  }
  by_group_ = Tensor::from(table, {schema.classes(), schema.cues()}, data.target().device);
}

Batch Balance::weighted(Batch batch) const {
  if (by_group_) batch.weights = look_up(by_group_, batch.labels, batch.cues);
  return batch;
}

}  // namespace infoflow

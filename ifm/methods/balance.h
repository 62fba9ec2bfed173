// Example weights under which every class, or every group, counts the same.
#pragma once

#include "ifm/data/dataset.h"
#include "ifm/settings/setting.h"

namespace infoflow {

extern const SettingGroup kBalanceSettings;

// A weight for each example, with a mean of 1: the classes have equal totals, and so do the `cues` within each class.
std::vector<float> balancing_weights(const std::vector<int>& labels, const std::vector<int>& cues);

// What --balance asks for.
class Balance {
 public:
  Balance(const Settings& settings, const Dataset& data);

  // Of the training examples, by id; empty if they are all 1.
  const std::vector<float>& weights() const { return weights_; }
  Batch weighted(Batch batch) const;

 private:
  std::vector<float> weights_;
  Tensor by_group_;  // [classes, cues], since a set that composes its images draws their cues afresh
};

}  // namespace infoflow

#include <algorithm>

#include "engine/ops.h"
#include "ifm/analysis/linear_fit.h"

namespace infoflow {
namespace {

constexpr int kValuesAtOnce = 1 << 20;

// Calls `use` with the logits of one range of rows after another, so that a large table is never copied whole.
void for_each_range(const LinearHead& head, const FeatureTable& features, Device device,
                    const std::function<void(const Tensor&)>& use) {
  const auto classes = static_cast<int>(head.bias.size());
  require(classes > 0 && head.weight.size() == head.bias.size() * features.columns,
          "the head was not fitted to features of {} columns", features.columns);
  device.tf32 = false;
  const Tensor weight = Tensor::from(head.weight, {classes, features.columns}, device);
  const Tensor bias = Tensor::from(head.bias, {classes}, device);
  const int most = ceil_div(kValuesAtOnce, std::max(classes, features.columns));
  for (int first = 0; first < features.rows(); first += most) {
    const int rows = std::min(most, features.rows() - first);
    const float* begin = features.row(first).data();
    const std::vector<float> values(begin, begin + rows * features.columns);
    use(linear(Tensor::from(values, {rows, features.columns}, device), weight, bias));
  }
}

}  // namespace

FeatureTable LinearHead::logits(const FeatureTable& features, Device device) const {
  FeatureTable table{.columns = static_cast<int>(bias.size())};
  for_each_range(*this, features, device,
                 [&](const Tensor& range) { std::ranges::copy(range.to_floats(), std::back_inserter(table.values)); });
  return table;
}

std::vector<int> LinearHead::guesses(const FeatureTable& features, Device device) const {
  std::vector<int> classes;
  for_each_range(*this, features, device,
                 [&](const Tensor& range) { std::ranges::copy(argmax(range).to_ints(), std::back_inserter(classes)); });
  return classes;
}

}  // namespace infoflow

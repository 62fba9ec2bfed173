#include "ifm/flow/borrowed_flows.h"

#include "engine/ops/support.h"

namespace infoflow {
namespace {

// The features that have been sampled from a map, as leaves.
class Samples {
 public:
  Samples(const BorrowedMap& borrowed, DType dtype) : borrowed_(&borrowed), dtype_(dtype) {}

  FeatureSource source() { return {.shape = borrowed_->map.shape, .sample = std::bind_front(&Samples::take, this)}; }

  void append_gradients(std::vector<SampledGradient>& gradients) const {
    for (const Leaf& leaf : leaves_) {
      gradients.push_back({.grid = leaf.grid, .positions = leaf.positions, .dfeatures = gradient_of(leaf.features)});
    }
  }

 private:
  struct Leaf {
    Grid grid;
    Tensor positions, features;
  };

  Tensor take(const Grid& grid, const Tensor& positions) {
    Tensor features = sample_strided(borrowed_->map, grid, positions, dtype_);
    if (!borrowed_->wants_gradient) return features;
    leaves_.push_back({.grid = grid, .positions = positions, .features = with_gradient(features)});
    return leaves_.back().features;
  }

  const BorrowedMap* borrowed_;
  DType dtype_;
  std::vector<Leaf> leaves_;
};

// Unlike `Tensor::scalar`, this does not wait for a GPU.
Tensor queued_scalar(float value, Device device) {
  Tensor scalar = Tensor::empty({}, DType::f32, device);
  ops::fill(device, scalar.out(), value);
  return scalar;
}

}  // namespace

BorrowedLoss evaluate(const BorrowedFlows& flows) {
  flows.options.check();
  const std::size_t count = flows.critics.size();
  require<UsageError>(count > 0 && flows.maps.size() == count + 1 && flows.weights.size() == count,
                      "{} critics need as many weights and one map more, not {} weights and {} maps", count,
                      flows.weights.size(), flows.maps.size());
  const Device device = flows.seed.device();
  BorrowedLoss result;
  result.gradients.resize(flows.maps.size());
  std::vector<Tensor> bounds;
  for (std::uint32_t index = 0; index < count; ++index) {
    Samples fine(flows.maps[index], flows.dtype);
    Samples coarse(flows.maps[index + 1], flows.dtype);
    const Tensor bound = information_flow(fine.source(), coarse.source(), flows.critics[index], flows.options,
                                          {.random = {.stream = index}, .step = flows.seed, .device = device});
    const Tensor weight = queued_scalar(-flows.weights[index], device);
    // Now, while this flow's activations are in the cache.
    if (bound.requires_gradient()) backward({{.value = bound, .weight = weight}});
    fine.append_gradients(result.gradients[index]);
    coarse.append_gradients(result.gradients[index + 1]);
    const Tensor term = bound.detach() * weight;
    result.loss = index == 0 ? term : result.loss + term;
    bounds.push_back(bound.detach().reshape({1}));
  }
  result.bounds = concatenate(bounds, 0);
  return result;
}

}  // namespace infoflow

// The information-flow loss: for each two neighbouring maps, a critic's bound F on the mutual information between
// their features at one position. Training maximises the sum.
#pragma once

#include <optional>

#include "ifm/flow/bounds.h"
#include "ifm/flow/critic.h"

namespace infoflow {

inline constexpr float kCriticSlope = 0.2F;

struct Objective {
  std::string_view name;
  std::optional<Bound> bound;  // none for InfoNCE, which scores all pairs
  std::string_view unit;       // and range, since only some are in nats

  static std::span<const Objective> all();
  static const Objective& named(std::string_view name);
};

// The defaults are the recipe of `ifm train --method ifm`.
struct FlowOptions {
  std::string objective = "dv";
  int samples = 16;                // positions in each image
  std::vector<int> critic = {64};  // hidden widths
  double reach = 0.03;  // a marginal position lies within this share of the map's side, or anywhere if it is zero
  bool marginals_from_other_images = false;

  // Throws a UsageError that names the first option that cannot be used.
  void check() const;
};

// A map as a flow reads it. It need not be a Tensor: another library's may have any layout.
struct FeatureSource {
  MapShape shape;
  std::function<Tensor(const Grid& grid, const Tensor& positions)> sample;  // as `sample_features`

  static FeatureSource of(const Tensor& map);
};

// F, from positions that `draw` chooses, for a critic whose weights the caller keeps.
Tensor information_flow(const FeatureSource& fine, const FeatureSource& coarse, const CriticWeights& critic,
                        const FlowOptions& options, const Draw& draw);

// One flow, from a finer map to a coarser one.
class Flow : public Module {
 public:
  Flow(Initializer& initializer, int fine_channels, int coarse_channels, FlowOptions options = {});

  // F, from positions that `draw` chooses.
  Tensor operator()(const Tensor& fine, const Tensor& coarse, const Draw& draw) const;
  // The critic's score of the joint pair at every position, as [images, height, width].
  Tensor score_map(const Tensor& fine, const Tensor& coarse) const;

 private:
  FlowOptions options_;
  Mlp critic_;
};

}  // namespace infoflow

#include "ifm/information_flow.h"

#include <algorithm>
#include <cmath>

namespace infoflow {
namespace {

constexpr float kCriticSlope = 0.2F;

constexpr std::array kObjectives{
    Objective{.name = "jsd",
              .bound = Bound::jsd,
              .unit = "a Jensen-Shannon bound, not nats: 0 for independent pairs, at most 1.386"},
    Objective{.name = "sigmoid-log",
              .bound = Bound::sigmoid_log,
              .unit = "a score, not nats: 0 for independent pairs, at most 1"},
    Objective{.name = "printed", .bound = Bound::printed, .unit = "a score, not nats: unbounded, whatever the pairs"},
    Objective{.name = "dv", .bound = Bound::dv, .unit = "nats: 0 for independent pairs, with no upper limit"},
    Objective{.name = "nwj", .bound = Bound::nwj, .unit = "nats: 0 for independent pairs, with no upper limit"},
    Objective{.name = "infonce", .bound = std::nullopt, .unit = "nats: 0 for independent pairs, at most log K"},
};

Grid grid_of(const Tensor& map) { return {.height = map.extent(1), .width = map.extent(2)}; }

// Gives each image the marginal features of the next one.
Tensor rotate_marginals(const Tensor& pairs) {
  require<UsageError>(pairs.extent(0) > 1, "marginals from other images need a batch of two or more");
  return concatenate({slice(pairs, 2, 0, 1), rotate(slice(pairs, 2, 1, 2), 0, 1)}, 2);
}

}  // namespace

std::span<const Objective> Objective::all() { return kObjectives; }

const Objective& Objective::named(std::string_view name) {
  const auto* found = std::ranges::find(kObjectives, name, &Objective::name);
  require<UsageError>(found != kObjectives.end(), "there is no objective '{}'", name);
  return *found;
}

Flow::Flow(Initializer& initializer, int fine_channels, int coarse_channels, FlowOptions options)
    : options_(std::move(options)),
      objective_(Objective::named(options_.objective)),
      critic_(initializer, fine_channels + coarse_channels, options_.critic, 1, kCriticSlope) {
  require<UsageError>(
      objective_.bound || !options_.marginals_from_other_images,
      "infonce contrasts the sampled positions of one image, so it cannot take --marginals other-image");
  add_child("critic", critic_);
}

Positions Flow::positions(const Tensor& fine, const Draw& draw) const {
  const Grid grid = grid_of(fine);
  const auto reach = static_cast<int>(std::ceil(options_.reach * std::max(grid.height, grid.width)));
  return draw_positions(draw, fine.extent(0), options_.samples, grid, reach);
}

Tensor Flow::operator()(const Tensor& fine, const Tensor& coarse, const Draw& draw) const {
  const Positions at = positions(fine, draw);
  const Tensor x = sample_features(fine, grid_of(fine), at.joint);
  if (!objective_.bound) {
    const Tensor z = sample_features(coarse, grid_of(fine), at.joint);
    const int images = x.extent(0);
    return info_nce(composed_critic(x.reshape({images, options_.samples, 1, -1}),
                                    z.reshape({images, 1, options_.samples, -1}), as_critic(critic_)));
  }
  Tensor z = sample_features(coarse, grid_of(fine), at.pairs);
  if (options_.marginals_from_other_images) z = rotate_marginals(z);
  return information_bound(pair_critic(x, z, as_critic(critic_)), *objective_.bound);
}

Tensor Flow::score_map(const Tensor& fine, const Tensor& coarse) const {
  return composed_critic(fine, upsample_bilinear(coarse, grid_of(fine)), as_critic(critic_));
}

}  // namespace infoflow

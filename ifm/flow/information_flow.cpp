#include "ifm/information_flow.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "ifm/flow/one_launch.h"

namespace infoflow {
namespace {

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
  require<UsageError>(found != kObjectives.end(), "there is no objective '{}': choose from {}", name,
                      fmt::join(kObjectives | std::views::transform(&Objective::name), ", "));
  return *found;
}

void FlowOptions::check() const {
  require<UsageError>(
      Objective::named(objective).bound || !marginals_from_other_images,
      "infonce contrasts the sampled positions of one image, so it cannot take --marginals other-image");
  require<UsageError>(samples >= 1, "samples must be at least 1, not {}", samples);
  require<UsageError>(!critic.empty() && std::ranges::min(critic) >= 1,
                      "critic must have one or more widths, each at least 1, not {}", to_string(critic));
  require<UsageError>(reach >= 0 && reach <= 1, "reach must be from 0 to 1, not {}", reach);
}

FeatureSource FeatureSource::of(const Tensor& map) {
  return {.shape = map.map_shape(), .sample = std::bind_front(sample_features, map)};
}

Tensor information_flow(const FeatureSource& fine, const FeatureSource& coarse, const CriticWeights& critic,
                        const FlowOptions& options, const Draw& draw) {
  const Grid grid{.height = fine.shape.height, .width = fine.shape.width};
  const int images = fine.shape.images;
  const auto reach = static_cast<int>(std::ceil(options.reach * std::max(grid.height, grid.width)));
  const Positions at = draw_positions(draw, images, options.samples, grid, reach);
  const Tensor x = fine.sample(grid, at.joint);
  const std::optional<Bound> bound = Objective::named(options.objective).bound;
  if (!bound) {
    const Tensor z = coarse.sample(grid, at.joint);
    return info_nce(composed_critic(x.reshape({images, options.samples, 1, -1}),
                                    z.reshape({images, 1, options.samples, -1}), critic));
  }
  Tensor z = coarse.sample(grid, at.pairs);
  if (options.marginals_from_other_images) z = rotate_marginals(z);
  Tensor value = information_bound(pair_critic(x, z, critic), *bound);
  join_latest_flow();
  return value;
}

Flow::Flow(Initializer& initializer, int fine_channels, int coarse_channels, FlowOptions options)
    : options_(std::move(options)),
      critic_(initializer, fine_channels + coarse_channels, options_.critic, 1, kCriticSlope) {
  options_.check();
  add_child("critic", critic_);
}

Tensor Flow::operator()(const Tensor& fine, const Tensor& coarse, const Draw& draw) const {
  return information_flow(FeatureSource::of(fine), FeatureSource::of(coarse), as_critic(critic_), options_, draw);
}

Tensor Flow::score_map(const Tensor& fine, const Tensor& coarse) const {
  return composed_critic(fine, upsample_bilinear(coarse, grid_of(fine)), as_critic(critic_));
}

}  // namespace infoflow

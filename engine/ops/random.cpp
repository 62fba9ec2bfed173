#include "engine/checksum.h"
#include "engine/ops/support.h"
#include "kernels/ranks.h"
#include "kernels/sample.h"

namespace infoflow {
namespace {

Tensor random_fill(const Draw& draw, const Shape& shape, DType dtype, bool gaussian, float scale, float offset) {
  Tensor result = Tensor::empty(shape, dtype, draw.device);
  ops::require_floats("a random draw", {result});
  launch(draw.device, kernels::RandomFill{.random = draw.random,
                                          .step = draw.step.in(),
                                          .gaussian = gaussian,
                                          .scale = scale,
                                          .offset = offset,
                                          .out = result.out()});
  return result;
}

}  // namespace

RandomStream random_stream(std::uint32_t seed, std::string_view name) {
  return {.seed = seed, .stream = checksum_of(name)};
}

RandomStream rank_stream(std::uint32_t seed, std::string_view name) {
  const int rank = kernels::ranks().rank;
  return rank == 0 ? random_stream(seed, name) : random_stream(seed, fmt::format("{} on rank {}", name, rank));
}

Tensor random_uniform(const Draw& draw, const Shape& shape, float low, float high, DType dtype) {
  return random_fill(draw, shape, dtype, false, high - low, low);
}

Tensor random_normal(const Draw& draw, const Shape& shape, DType dtype) {
  return random_fill(draw, shape, dtype, true, 1.0F, 0.0F);
}

Positions draw_positions(const Draw& draw, int images, int samples, const Grid& grid, int reach) {
  require(reach >= 0, "the reach of marginal positions cannot be negative");
  Positions positions{.joint = Tensor::empty({images, samples}, DType::i32, draw.device),
                      .pairs = Tensor::empty({images, samples, 2}, DType::i32, draw.device)};
  launch(draw.device, kernels::DrawPositions{.random = draw.random,
                                             .step = draw.step.in(),
                                             .height = grid.height,
                                             .width = grid.width,
                                             .reach = reach,
                                             .joint = positions.joint.out(),
                                             .pairs = positions.pairs.out()});
  return positions;
}

}  // namespace infoflow

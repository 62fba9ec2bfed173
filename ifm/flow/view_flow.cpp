#include "ifm/flow/view_flow.h"

#include <cmath>

namespace infoflow {
namespace {

constexpr int kProjectionWidth = 64;
constexpr float kSlope = 0.2F;
constexpr float kLeastSquaredLength = 1e-8F;

// The rows, in fp32, each scaled to this length.
Tensor with_length(const Tensor& rows, float length) {
  const Tensor x = cast(rows, DType::f32);
  return x / sqrt(affine(sum(x * x, 1), 1 / (length * length), kLeastSquaredLength));
}

}  // namespace

ViewFlow::ViewFlow(Initializer& initializer, int channels, int summary_channels, ViewFlowOptions options)
    : options_(std::move(options)),
      positions_(initializer, channels, options_.critic, kProjectionWidth, kSlope),
      summaries_(initializer, summary_channels, options_.critic, kProjectionWidth, kSlope) {
  add_child("positions", positions_);
  add_child("summaries", summaries_);
}

Tensor ViewFlow::operator()(const Tensor& map, const Tensor& last, const Draw& draw) const {
  const auto [views, height, width, channels] = map.map_shape();
  require<UsageError>(views % 2 == 0 && views >= 4 && last.extent(0) == views,
                      "a flow across views needs two views each of two or more images, not {} and {}",
                      to_string(map.shape()), to_string(last.shape()));
  const int images = views / 2;
  const Grid grid{.height = height, .width = width};
  const Tensor features = height * width <= options_.samples
                              ? map
                              : sample_features(map, grid, draw_positions(draw, views, options_.samples, grid).joint);
  const Tensor queries = with_length(positions_(features.reshape({-1, channels})), 1);
  const Tensor keys = with_length(summaries_(global_average_pool(last)), 1 / options_.temperature);

  const int half = queries.extent(0) / 2;
  const Tensor scores = concatenate({linear(slice(queries, 0, 0, half), slice(keys, 0, images, views)),
                                     linear(slice(queries, 0, half, 2 * half), slice(keys, 0, 0, images))},
                                    0);
  std::vector<int> own(2 * half);
  for (int row = 0; row < 2 * half; ++row) own[row] = row % half / (half / images);
  const Tensor missed = cross_entropy(scores, Tensor::from(own, {2 * half}, map.device()));
  return affine(missed, -1.0F, std::log(static_cast<float>(images)));
}

}  // namespace infoflow

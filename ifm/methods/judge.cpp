#include "ifm/methods/judge.h"

#include <cmath>

#include "engine/launch.h"
#include "kernels/telltale.h"

namespace infoflow {
namespace {

constexpr int kHidden = 32;
constexpr float kSlope = 0.2F;

// But for a constant.
Tensor log_priors_of(const Dataset& data) {
  std::vector<float> counts(data.schema().classes(), 1.0F);
  for (const Example& example : data.examples({.part = Part::train})) ++counts[example.label];
  for (float& count : counts) count = std::log(count);
  return Tensor::from(counts, {data.schema().classes()}, data.target().device);
}

}  // namespace

CellJudge::CellJudge(const MethodContext& context, int cells, int values)
    : read_(context.initializer(), {values}, kHidden),
      guess_(context.initializer(), {kHidden}, context.data.schema().classes()),
      places_(context.initializer().constant({cells, kHidden}, 0)),
      log_priors_(log_priors_of(context.data)) {
  add_child("read", read_);
  add_child("guess", guess_);
  add_parameter({.name = "places", .tensor = &places_});
}

CellJudge::Verdict CellJudge::operator()(const Tensor& cells, const Tensor& labels) const {
  const Device device = cells.device();
  const int rows = cells.extent(0) * cells.extent(1);
  const Tensor logits = guess_(add_leaky_relu(read_(cells), places_, kSlope).reshape({rows, kHidden}));
  const Tensor shares = Tensor::empty({cells.extent(0), cells.extent(1)}, DType::f32, device);
  launch(device, kernels::ShareTold{.logits = logits.in(), .log_priors = log_priors_.in(), .shares = shares.out()});
  std::vector<int> images(rows);
  for (int row = 0; row < rows; ++row) images[row] = row / cells.extent(1);
  return {.shares = shares, .loss = cross_entropy(logits, look_up(labels, Tensor::from(images, {rows}, device)))};
}

}  // namespace infoflow

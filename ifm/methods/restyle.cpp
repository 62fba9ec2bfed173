#include "ifm/methods/restyle.h"

#include <cmath>
#include <numbers>

#include "engine/launch.h"
#include "kernels/restyle.h"

namespace infoflow {
namespace {

// Orthonormal and symmetric, so it is its own inverse.
Tensor hartley_matrix(int side, Device device) {
  std::vector<float> values(static_cast<std::size_t>(side) * side);
  for (int index = 0; index < side * side; ++index) {
    const double angle = 2 * std::numbers::pi * (index / side * (index % side) % side) / side;
    values[index] = static_cast<float>((std::cos(angle) + std::sin(angle)) / std::sqrt(side));
  }
  return Tensor::from(values, {side, side}, device);
}

}  // namespace

Restyled restyle(const Tensor& images, const Tensor& labels, const Tensor& strengths) {
  const Scope scope("restyle");
  const Device device = images.device();
  const auto [count, side, width, channels] = images.map_shape();
  require(side == width && channels == 3, "restyling needs square RGB images, not {}", to_string(images.shape()));
  // Along both axes. It leaves them swapped, which the way back undoes.
  const auto transform = [matrix = hartley_matrix(side, device)](const Tensor& planes) {
    return linear(permute(linear(planes, matrix), {0, 2, 1}), matrix);
  };
  const Tensor luminances = Tensor::empty({count, side, side}, DType::f32, device);
  launch(device, kernels::Luminance{.images = images.in(), .planes = luminances.out()});
  const Tensor spectra = transform(luminances);
  const Tensor swapped = Tensor::empty(spectra.shape(), DType::f32, device);
  launch(device, kernels::SwapSpectrum{
                     .spectra = spectra.in(), .strengths = strengths.in(), .side = side, .swapped = swapped.out()});
  const Tensor keys = transform(swapped);
  Restyled result{.images = Tensor::empty(images.shape(), images.dtype(), device),
                  .texture_labels = Tensor::empty({count}, DType::i32, device)};
  launch(device, kernels::SwapPalette{.images = images.in(),
                                      .keys = keys.in(),
                                      .luminances = luminances.in(),
                                      .labels = labels.in(),
                                      .restyled = result.images.out(),
                                      .partner_labels = result.texture_labels.out()});
  return result;
}

}  // namespace infoflow

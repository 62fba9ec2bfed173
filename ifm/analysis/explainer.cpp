#include "ifm/analysis/explainer.h"

#include <algorithm>

#include "ifm/analysis/pass.h"
#include "ifm/analysis/square_loader.h"

namespace infoflow {
namespace {

constexpr int kLeastGrid = 7;
constexpr int kPixelCells = 8;  // along each side of a map of the input

// A backward pass then ends here, and leaves its gradient.
void make_leaf(const Tensor& tensor) { *tensor.node() = {}; }

const Tensor& deepest_fine_tap(const std::vector<Tensor>& taps) {
  const auto fine = std::ranges::find_if(taps.rbegin(), taps.rend(), [](const Tensor& tap) {
    return std::min(tap.extent(1), tap.extent(2)) >= kLeastGrid;
  });
  return fine == taps.rend() ? taps.front() : *fine;
}

// Adding to all logits changes nothing, so a class is measured against their mean.
Tensor contrasts_of(std::span<const Explainer::Question> questions, int classes) {
  const int images = static_cast<int>(questions.size());
  std::vector factors(count_elements({images, classes}), -1.0F / static_cast<float>(classes));
  for (int image = 0; image < images; ++image) factors[image * classes + questions[image].label] += 1;
  return Tensor::from(factors, {images, classes}, {});
}

}  // namespace

StoredRun on_the_cpu(const StoredRun& run) {
  return {run.folder(), run.settings(), run.target().device.is_cuda() ? Target{} : run.target()};
}

Explainer::Explainer(const StoredRun& run, const std::string& weights)
    : run_(on_the_cpu(run)),
      name_(WeightsName::parse(weights, run.heads())),
      schema_(run.schema()),
      network_(run_.network(run.read(name_.weights), schema_)) {}

std::vector<HostTensor> Explainer::activation_maps(std::span<const Question> questions) const {
  const bool is_transformer = model_traits(run_.settings()[kModel]).has_pooling;
  return in_batches(questions, is_transformer ? &Explainer::by_patches : &Explainer::by_gradient);
}

std::vector<HostTensor> Explainer::saliency(std::span<const Question> questions) const {
  return in_batches(questions, &Explainer::by_pixels);
}

std::vector<HostTensor> Explainer::in_batches(std::span<const Question> questions, Mapping mapping) const {
  if (questions.empty()) return {};
  const std::size_t batch = inference_batch({}, schema_.input.size, static_cast<int>(questions.size()));
  std::vector<HostTensor> maps;
  for (std::size_t first = 0; first < questions.size(); first += batch) {
    const std::span<const Question> some = questions.subspan(first, std::min(batch, questions.size() - first));
    std::vector<Image> squares(some.size());
    std::ranges::transform(some, squares.begin(), &Question::square);
    const Tensor images = model_input(squares, schema_.input, network_.target());
    const Tensor found = (this->*mapping)(images, contrasts_of(some, schema_.classes()));
    std::ranges::move(split_by_image(found), std::back_inserter(maps));
  }
  return maps;
}

// The head reads the class token, and then a mean of patches. No gradient ties the first to a place.
Tensor Explainer::by_patches(const Tensor& images, const Tensor& contrasts) const {
  const NoGradient no_gradient;
  const Tensor patches = cast(network_.forward({.images = images}).taps.back(), DType::f32);
  const MapShape grid = patches.map_shape();
  const Tensor weight = network_.head(name_.head).weight.detach();
  const Tensor of_patches = slice(weight, 1, weight.extent(1) - grid.channels, weight.extent(1));
  const Tensor directions = linear(contrasts, permute(of_patches, {1, 0})).reshape({grid.images, 1, grid.channels});
  const Tensor scores = sum(patches.reshape({grid.images, grid.area(), grid.channels}) * directions, -1);
  return scores.reshape({grid.images, grid.height, grid.width});
}

Tensor Explainer::by_gradient(const Tensor& images, const Tensor& contrasts) const {
  const ModelOutput output = network_.forward({.images = with_gradient(images)});
  // A bijection moves values from place to place, so only its input tells where they came from.
  const Tensor& tap = output.latent ? output.taps.front() : deepest_fine_tap(output.taps);
  make_leaf(tap);
  send_back(output, contrasts);
  const NoGradient no_gradient;
  const Tensor values = cast(tap, DType::f32);
  if (&tap != &output.taps.front()) return sum(values * gradient_of(tap), -1);
  // A pixel of zero is not an absent one, as an activation of zero is, and single pixels are noisy.
  const Tensor of_pixels = sum((values - mean(mean(values, 1), 2)) * gradient_of(tap), -1);
  const int cell = std::max(1, tap.extent(1) / kPixelCells);
  return average_pool2d(of_pixels, {.height = cell, .width = cell, .stride = cell});
}

Tensor Explainer::by_pixels(const Tensor& images, const Tensor& contrasts) const {
  const Tensor leaf = with_gradient(images);
  send_back(network_.forward({.images = leaf}), contrasts);
  const NoGradient no_gradient;
  const Tensor gradient = cast(gradient_of(leaf), DType::f32);
  return sqrt(sum(gradient * gradient, -1));
}

void Explainer::send_back(const ModelOutput& output, const Tensor& contrasts) const {
  const Tensor logits = name_.head.empty() ? output.logits : network_.head(name_.head)(output.features);
  backward(sum(cast(logits, DType::f32) * contrasts));
}

std::vector<HostTensor> split_by_image(const Tensor& maps) {
  std::vector<HostTensor> parts;
  parts.reserve(maps.extent(0));
  for (int image = 0; image < maps.extent(0); ++image) {
    parts.push_back(
        {.shape = {maps.extent(1), maps.extent(2)}, .values = slice(maps, 0, image, image + 1).to_floats()});
  }
  return parts;
}

}  // namespace infoflow

// Digits with a shortcut: a texture behind them, their colour, or one white pixel. In training it goes with the label,
// and in validation and testing it is random, or absent. All three are a paint and a ground for each class.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/checksum.h"
#include "engine/launch.h"
#include "ifm/data/sources.h"
#include "kernels/compose.h"

namespace infoflow {
namespace {

static_assert(kShapeSide == kernels::ComposeBatch::kSide);

using Bytes = std::vector<std::uint8_t>;

const DataContext::Shapes& load_shapes(const std::string& source, Device device, DataContext::Shapes& kept) {
  if (kept.pixels && kept.source == source && kept.pixels.device().backend == device.backend) return kept;
  const Shapes shapes = source.empty() ? synthetic_digits() : read_idx_folder(source);
  const auto count = static_cast<int>(shapes.labels.size());
  return kept = {source,
                 Tensor::from(shapes.pixels, {count, kShapeSide, kShapeSide}, device),
                 Tensor::from(shapes.labels, {count}, device),
                 {shapes.train, shapes.validation, shapes.test},
                 std::ranges::max(shapes.labels) + 1,
                 checksum_of(shapes.labels, checksum_of(shapes.pixels))};
}

// Evenly spaced, fully saturated hues.
Bytes hues(int classes) {
  Bytes paints;
  for (int index = 0; index < classes; ++index) {
    for (const int phase : {5, 3, 1}) {
      const double sector = std::fmod(phase + 6.0 * index / classes, 6);
      paints.push_back(std::lround(255 * (1 - std::clamp(std::min(sector, 4 - sector), 0.0, 1.0))));
    }
  }
  return paints;
}

// Black. Class c's mark is a white pixel, in every third row of the left edge.
std::vector<Image> plain_grounds(int classes, bool marked) {
  std::vector<Image> grounds(classes, {kShapeSide, kShapeSide, Bytes(3 * kShapeSide * kShapeSide)});
  for (int index = 0; marked && index < classes; ++index) {
    std::fill_n(&grounds[index].pixels[3 * ((2 + 3 * (index % 10)) * kShapeSide + index / 10)], 3, 255);
  }
  return grounds;
}

struct Atlas {
  Tensor pixels, sizes;
  std::uint32_t checksum;

  Atlas(const std::vector<Image>& grounds, std::uint32_t checksum_so_far, Device device) {
    const Shape shape{static_cast<int>(grounds.size()), kTextureSide, kTextureSide, 3};
    Bytes bytes(count_elements(shape));
    std::vector<int> extents;
    for (const Image& ground : grounds) {
      for (int y = 0; y < ground.height; ++y) {
        std::copy_n(&ground.pixels[3 * y * ground.width], 3 * ground.width,
                    &bytes[3 * kTextureSide * (extents.size() / 2 * kTextureSide + y)]);
      }
      extents.insert(extents.end(), {ground.height, ground.width});
    }
    pixels = Tensor::from(bytes, shape, device);
    sizes = Tensor::from(extents, {shape[0], 2}, device);
    checksum = checksum_of(bytes, checksum_so_far);
  }
};

std::vector<Image> training_grounds(const Settings& settings, int classes) {
  if (settings.shortcut != "texture") return plain_grounds(classes, settings.shortcut == "pixel");
  const TextureChoice choice{classes, settings.texture_index, settings.textures_per_class};
  return settings.mnist.empty() ? synthetic_textures(choice) : read_texture_folder(settings.textures, choice);
}

std::string describe(const Settings& settings) {
  const bool synthetic = settings.mnist.empty();
  const std::string set =
      settings.shortcut == "colour" ? (synthetic ? "coloured synthetic digits" : "coloured MNIST")
      : settings.shortcut == "pixel"
          ? (synthetic ? "synthetic digits with a pixel" : "one-pixel shiftMNIST")
          : fmt::format("{}, texture set {}", synthetic ? "synthetic digits on synthetic textures" : "shiftedMNIST",
                        settings.texture_index);
  return settings.correlation == 1 ? set : fmt::format("{}, correlation {}", set, settings.correlation);
}

class ShiftedMnist final : public Dataset {
 public:
  ShiftedMnist(const Settings& settings, const Target& target, DataContext& context)
      : Dataset(target),
        shapes_(load_shapes(settings.mnist, device(), context.shapes)),
        grounds_(training_grounds(settings, shapes_.classes), shapes_.checksum, device()),
        shifted_grounds_(settings.shortcut == "pixel" ? Atlas(plain_grounds(shapes_.classes, false), 0, device())
                                                      : grounds_) {
    const int classes = shapes_.classes;
    const double chance = 1.0 / classes;
    require<UsageError>(settings.correlation > chance - 1e-3,
                        "--correlation must be from {:.3g}, which is chance for {} classes, to 1", chance, classes);
    // A random shortcut also matches, by chance.
    aligned_share_ = settings.correlation == 1 ? 1 : static_cast<float>((settings.correlation - chance) / (1 - chance));
    paints_ =
        Tensor::from(settings.shortcut == "colour" ? hues(classes) : Bytes(3 * classes, 255), {classes, 3}, device());
    schema_ = {.label = {"digit"}, .composed = true};
    for (int index = 0; index < classes; ++index) schema_.label.values.push_back(std::to_string(index));
    if (settings.shortcut != "pixel") schema_.attributes = {{"texture", schema_.label.values}};
    sizes_ = shapes_.sizes;
    description_ = describe(settings);
    fingerprint_ = settings.mnist.empty() ? kSyntheticFingerprint : fmt::format("{:08x}", grounds_.checksum);
  }

 private:
  struct Composer final : Loader {
    const ShiftedMnist& data;
    Stream stream;

    Composer(const ShiftedMnist& owner, const Stream& chosen) : data(owner), stream(chosen) {}
    Batch batch(const StepCounter& counter) const override { return data.compose(stream, counter); }
  };

  std::unique_ptr<Loader> make_loader(const Stream& stream) const override {
    return std::make_unique<Composer>(*this, stream);
  }

  Batch compose(const Stream& stream, const StepCounter& counter) const {
    Batch batch = empty_batch(stream.batch);
    const Atlas& grounds = stream.training || stream.split.aligned ? grounds_ : shifted_grounds_;
    launch(device(),
           kernels::ComposeBatch{
               .shapes = shapes_.pixels.in(),
               .shape_labels = shapes_.labels.in(),
               .textures = grounds.pixels.in(),
               .texture_sizes = grounds.sizes.in(),
               .paints = paints_.in(),
               .classes = shapes_.classes,
               .textures_per_class = grounds.pixels.extent(0) / shapes_.classes,
               .texture_side = kTextureSide,
               .first = std::accumulate(sizes_.begin(), sizes_.begin() + static_cast<int>(stream.split.part), 0),
               .order = stream.order,
               .aligned_share = stream.training ? aligned_share_ : static_cast<float>(stream.split.aligned),
               .step = counter.tensor().in(),
               .images = batch.images.out(),
               .labels = batch.labels.out(),
               .cues = batch.cues.out()});
    // The pixel is no attribute, since held-out images lack it.
    if (schema_.attributes.empty()) batch.cues = Tensor::zeros({stream.batch}, DType::i32, device());
    return batch;
  }

  DataContext::Shapes shapes_;
  Atlas grounds_, shifted_grounds_;
  Tensor paints_;
  float aligned_share_;
};

}  // namespace

std::unique_ptr<Dataset> open_shifted_mnist(const Settings& settings, const Target& target, DataContext& context) {
  return std::make_unique<ShiftedMnist>(settings, target, context);
}

}  // namespace infoflow

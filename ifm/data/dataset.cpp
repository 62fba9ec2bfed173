#include "ifm/data/dataset.h"

#include <zlib.h>

#include <algorithm>
#include <numeric>

#include "engine/launch.h"
#include "engine/ops.h"
#include "kernels/compose.h"

namespace infoflow {
namespace {

static_assert(kShapeSide == kernels::ComposeBatch::kSide);

template <class T>
std::uint32_t add_checksum(std::uint32_t checksum, const std::vector<T>& values) {
  return crc32_z(checksum, reinterpret_cast<const Bytef*>(values.data()), values.size() * sizeof(T));
}

const DataCache& load_shapes(const std::string& source, Device device, DataCache& cache) {
  if (cache.pixels && cache.source == source && cache.pixels.device().backend == device.backend) return cache;
  const Shapes shapes = source.empty() ? synthetic_digits() : read_idx_folder(source);
  const auto count = static_cast<int>(shapes.labels.size());
  return cache = {source,
                  Tensor::from(shapes.pixels, {count, kShapeSide, kShapeSide}, device),
                  Tensor::from(shapes.labels, {count}, device),
                  {shapes.train, shapes.validation, shapes.test},
                  std::ranges::max(shapes.labels) + 1,
                  add_checksum(add_checksum(0, shapes.pixels), shapes.labels)};
}

}  // namespace

Dataset::Dataset(const Settings& settings, const Target& target, DataCache& cache)
    : device_(target.device), dtype_(target.dtype), shapes_(load_shapes(settings.mnist, device_, cache)) {
  const TextureChoice choice{classes(), settings.texture_index, settings.textures_per_class};
  const Shape atlas_shape{choice.classes * choice.per_class, kTextureSide, kTextureSide, 3};
  std::vector<std::uint8_t> atlas(count_elements(atlas_shape));
  std::vector<int> sizes;
  for (const Image& texture :
       is_synthetic() ? synthetic_textures(choice) : read_texture_folder(settings.textures, choice)) {
    for (int y = 0; y < texture.height; ++y) {
      std::copy_n(&texture.pixels[3 * y * texture.width], 3 * texture.width,
                  &atlas[3 * kTextureSide * (sizes.size() / 2 * kTextureSide + y)]);
    }
    sizes.insert(sizes.end(), {texture.height, texture.width});
  }
  textures_ = Tensor::from(atlas, atlas_shape, device_);
  texture_sizes_ = Tensor::from(sizes, {atlas_shape[0], 2}, device_);
  description_ = fmt::format("{}, texture set {}",
                             is_synthetic() ? "synthetic digits on synthetic textures" : "shiftedMNIST", choice.index);
  // The embedded set is drawn with the system's own sin and hypot, so a pixel may differ between machines.
  fingerprint_ = is_synthetic() ? "synthetic" : fmt::format("{:08x}", add_checksum(shapes_.checksum, atlas));
}

Batch Dataset::training_batch(int size, int seed, const StepCounter& counter) const {
  return compose({Part::train, true}, random_stream(seed, "batches"), true, size, counter);
}

Batch Dataset::fixed_batch(const Split& split, int size, const StepCounter& cursor) const {
  return compose(split, random_stream(static_cast<int>(split.part), "fixed images"), false, size, cursor);
}

Batch Dataset::compose(const Split& split, kernels::RandomStream random, bool shuffled, int batch_size,
                       const StepCounter& counter) const {
  Batch batch{Tensor::empty({batch_size, kSide, kSide, 3}, dtype_, device_),
              Tensor::empty({batch_size}, DType::i32, device_), Tensor::empty({batch_size}, DType::i32, device_)};
  launch(device_,
         kernels::ComposeBatch{
             .shapes = shapes_.pixels.in(),
             .shape_labels = shapes_.labels.in(),
             .textures = textures_.in(),
             .texture_sizes = texture_sizes_.in(),
             .classes = classes(),
             .textures_per_class = textures_.extent(0) / classes(),
             .texture_side = kTextureSide,
             .first = std::accumulate(shapes_.sizes.begin(), shapes_.sizes.begin() + static_cast<int>(split.part), 0),
             .count = size(split.part),
             .shuffled = shuffled,
             .aligned_share = split.aligned ? 1.0F : 0.0F,
             .random = random,
             .step = counter.tensor().in(),
             .images = batch.images.out(),
             .labels = batch.labels.out(),
             .cues = batch.cues.out()});
  return batch;
}

}  // namespace infoflow

#include "ifm/analysis/audit/scene_masks.h"

#include <algorithm>

#include "engine/program.h"
#include "ifm/analysis/pass.h"
#include "ifm/analysis/square_loader.h"

namespace infoflow::audit {
namespace {

// How far a scene's patch may lie on the way from the scene's features to the subject's. A scrap of scene that stays
// does less harm than a scrap of the subject that is lost.
constexpr float kFarthestShare = 0.35F;

Mask mask_of(std::span<const float> patches, int side, std::span<const float> scene, std::span<const float> subject) {
  Mask mask{.side = side};
  for (int patch = 0; patch < side * side; ++patch) {
    float along = 0;
    float length = 0;
    for (std::size_t channel = 0; channel < scene.size(); ++channel) {
      const float way = subject[channel] - scene[channel];
      along += way * (patches[patch * scene.size() + channel] - scene[channel]);
      length += way * way;
    }
    mask.cells.push_back(along < kFarthestShare * length);
  }
  return mask;
}

}  // namespace

std::vector<Mask> scene_masks(const Collection& collection, const std::vector<int>& items, const Watch& watch) {
  const Network& backbone = collection.backbone();
  const int count = static_cast<int>(items.size());
  const int batch = inference_batch(collection.device(), collection.input().size, count);
  SquareLoader loader(batch, collection.input(), backbone.target());
  const StepCounter counter(collection.device());
  Tensor map;
  Program pass(collection.device(), [&] {
    const NoGradient no_gradient;
    map = backbone.forward(loader.batch(counter)).taps.back();
  });
  std::vector<Mask> masks;
  for (int first = 0; first < count; first += batch) {
    watch.poll();
    const int rows = std::min(batch, count - first);
    for (int row = 0; row < rows; ++row) loader.set(row, collection.square(items[first + row]));
    loader.stage(0);
    pass.run();
    const std::vector<float> patches = map.to_floats();
    for (int row = 0; row < rows; ++row) {
      const std::span<const float> scene = collection.scenes().row(items[first + row]);
      masks.push_back(mask_of(std::span(patches).subspan(row * (patches.size() / batch)), map.extent(1), scene,
                              collection.features().row(items[first + row]).last(scene.size())));
    }
  }
  return masks;
}

}  // namespace infoflow::audit

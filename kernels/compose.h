// Composes a batch of painted shapes on texture crops, as RGB in [-1, 1]: 2 (ink paint + (1 - ink) ground) - 1.
#pragma once

#include "kernels/batch_order.h"

namespace infoflow::kernels {

struct ComposeBatch {
  static constexpr const char* name = "compose_batch";
  static constexpr int kSide = 32;
  // One image's ingredients.
  struct Recipe {
    int example, label, cue;
    int crop;  // the offset of its top left corner in `textures`
  };

  In shapes;         // u8 [examples, kSide, kSide]
  In shape_labels;   // i32 [examples]
  In textures;       // u8 [classes * textures_per_class, texture_side, texture_side, 3]
  In texture_sizes;  // i32 [classes * textures_per_class, 2]: the height and width in use
  In paints;         // u8 [classes, 3]: the shape's colour, which goes with the texture's class
  int classes = 0, textures_per_class = 1, texture_side = 0;
  int first = 0;  // this split's first example
  BatchOrder order;
  float aligned_share = 1;  // the images that take their label's texture; the others take a uniformly random one
  In step;
  Out images;        // [batch, kSide, kSide, 3]
  Out labels, cues;  // i32 [batch]: the classes of the shape and of the texture

  void views(auto&& visit) { visit(shapes, shape_labels, textures, texture_sizes, paints, step, images, labels, cues); }
  std::size_t bytes() const { return images.bytes() + std::size_t{4} * labels.count * kSide * kSide; }

  INFOFLOW_HD Recipe recipe(int image) const {
    const BatchOrder::Place place = order.at(current_step(step), image);
    const int example = first + place.example;
    const RandomBits choice = order.bits(place, 0);
    const RandomBits corner = order.bits(place, 1);
    const int label = shape_labels.as<int>()[example];
    const int cue = uniform(choice[0]) < aligned_share ? label : below(choice[1], classes);
    const int texture = cue * textures_per_class + below(choice[2], textures_per_class);
    const int top = below(corner[0], texture_sizes.as<int>()[2 * texture] - kSide + 1);
    const int left = below(corner[1], texture_sizes.as<int>()[2 * texture + 1] - kSide + 1);
    return {example, label, cue, ((texture * texture_side + top) * texture_side + left) * 3};
  }
  INFOFLOW_HD void store_labels(int image, const Recipe& recipe) const {
    labels.as<int>()[image] = recipe.label;
    cues.as<int>()[image] = recipe.cue;
  }
  INFOFLOW_HD const std::uint8_t* ink_row(const Recipe& recipe, int y) const {
    return shapes.as<std::uint8_t>() + (recipe.example * kSide + y) * kSide;
  }
  INFOFLOW_HD const std::uint8_t* ground_row(const Recipe& recipe, int y) const {
    return textures.as<std::uint8_t>() + recipe.crop + y * texture_side * 3;
  }
  INFOFLOW_HD const std::uint8_t* paint(const Recipe& recipe) const {
    return paints.as<std::uint8_t>() + 3 * recipe.cue;
  }
  // Exact in integers up to one product, so all devices agree to the bit.
  INFOFLOW_HD static float pixel(int ink, int paint, int ground) {
    return static_cast<float>(2 * (ink * paint + (255 - ink) * ground) - 255 * 255) * (1.0F / (255 * 255));
  }
};

}  // namespace infoflow::kernels

// The raw material of the composed digits.
#pragma once

#include "ifm/data/image.h"

namespace infoflow {

inline constexpr int kShapeSide = 32;
// Only this much of a texture's top left corner is used.
inline constexpr int kTextureSide = 300;

// Grey shapes of kShapeSide squared: first those that train, then those that validate, then those that test.
struct Shapes {
  std::vector<std::uint8_t> pixels;
  std::vector<int> labels;
  int train = 0, validation = 0, test = 0;
};

// Which textures each class gets: `per_class` of them, from `index` on.
struct TextureChoice {
  int classes = 10, index = 0, per_class = 1;
};

// MNIST's four IDX files. The last sixth of the training file validates.
Shapes read_idx_folder(const Path& folder);
// Class c takes the c-th subfolder by name, and its images by name.
std::vector<Image> read_texture_folder(const Path& folder, const TextureChoice& choice);

// The embedded set: stroke-drawn digits and procedural textures, the same on every run.
Shapes synthetic_digits();
std::vector<Image> synthetic_textures(const TextureChoice& choice);

}  // namespace infoflow

// Small data sets on disk.
#pragma once

#include <random>

#include "ifm/data/image.h"
#include "tests/support.h"

namespace infoflow {

inline void write_image(const Path& path, const Image& image) {
  create_folder(path.parent_path());
  append_to_file(path, encode_png(image));
}

// Noise, whose channel `bright` is brighter.
inline Image tinted_noise(int bright, unsigned seed, int height = 20, int width = 20) {
  Image image{height, width};
  std::minstd_rand random(seed + 1);
  for (int i = 0; i < 3 * height * width; ++i) image.pixels.push_back(random() % 128 + (i % 3 == bright ? 128 : 0));
  return image;
}

// The classes "green" and "red", with so many images each.
inline void write_colour_classes(const Path& root, int images, unsigned seed = 0) {
  for (int index = 0; index < 2 * images; ++index) {
    write_image(root / (index % 2 == 0 ? "red" : "green") / fmt::format("{}.png", index),
                tinted_noise(index % 2, seed + index, 20, 20 + index % 7));
  }
}

}  // namespace infoflow

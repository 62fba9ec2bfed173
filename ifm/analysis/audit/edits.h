// An image with a cue hidden, or swapped for another image's.
#pragma once

#include "ifm/analysis/audit/cues.h"

namespace infoflow::audit {

// A square grid over the picture.
struct Mask {
  int side = 0;
  std::vector<bool> cells;

  bool covers(const Image& image, int y, int x) const {
    return cells[std::int64_t{y} * side / image.height * side + std::int64_t{x} * side / image.width];
  }
};

// An image, and where in it the cue lies if that is not everywhere.
struct Canvas {
  Image image;
  Mask mask;
};

// What all images are brought down to, to hide a difference between them.
struct Floor {
  int quality = 100;  // of a JPEG
  int side = 0;       // the shorter
  int view_side = 0;  // at which the detail was measured
};

Mask border_mask();

Image hidden(Edit edit, const Canvas& own, const Floor& floor);

bool can_swap(Edit edit);
Image swapped(Edit edit, const Canvas& own, const Canvas& donor);

}  // namespace infoflow::audit

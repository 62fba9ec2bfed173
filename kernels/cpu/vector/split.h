// How a convolution is cut up: its map into tiles, and its product among the threads.
#pragma once

#include "kernels/cpu/vector/simd.h"
#include "kernels/upsample.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {

// A square of outputs, by its top left pixel.
template <int kSide>
struct Tile {
  int image, y, x;

  static int count(const MapShape& shape) {
    return shape.images * ceil_div(shape.height, kSide) * ceil_div(shape.width, kSide);
  }
  static Tile at(const MapShape& shape, int index) {
    const int across = ceil_div(shape.width, kSide);
    const int down = ceil_div(shape.height, kSide);
    return {.image = index / across / down, .y = index / across % down * kSide, .x = index % across * kSide};
  }
  INFOFLOW_INLINE void advance(const MapShape& shape) {
    x += kSide;
    if (x < shape.width) return;
    x = 0;
    y += kSide;
    if (y < shape.height) return;
    y = 0;
    ++image;
  }
};

// The threads share a product's blocks of rows if there are enough, and otherwise its panels too.
struct Split {
  struct Pass {
    int part, row_part;
    bool is_first;  // of its part
    IndexRange blocks, panels;
  };

  int blocks, panels, pass_blocks;
  int row_parts, panel_parts;

  // A thread takes up to `most_blocks` at a time through its panels.
  Split(int all_blocks, int all_panels, int most_blocks)
      : blocks(all_blocks), panels(all_panels), pass_blocks(most_blocks), row_parts(thread_count()) {
    // Fewer parts of the rows, as long as that lets a thread fill its passes and idles none.
    for (int parts = thread_count(); parts >= 1 && blocks < row_parts * pass_blocks; --parts) {
      if (thread_count() % parts == 0 && thread_count() / parts <= panels) row_parts = parts;
    }
    panel_parts = thread_count() / row_parts;
    row_parts = std::min(row_parts, blocks);
  }

  int parts() const { return row_parts * panel_parts; }

  // Calls visit(pass). A part's passes are of nearly equal size.
  template <class Visit>
  void for_each_pass(const Visit& visit) const {
    for_each_part(parts(), parts(), [&](int part, int /*begin*/, int /*end*/) {
      const IndexRange own = share({.begin = 0, .end = blocks}, part / panel_parts, row_parts);
      const int passes = ceil_div(own.end - own.begin, pass_blocks);
      for (int pass = 0; pass < passes; ++pass) {
        visit(Pass{.part = part,
                   .row_part = part / panel_parts,
                   .is_first = pass == 0,
                   .blocks = share(own, pass, passes),
                   .panels = share({.begin = 0, .end = panels}, part % panel_parts, panel_parts)});
      }
    });
  }

 private:
  static IndexRange share(IndexRange whole, int index, int count) {
    const auto edge = [&](std::int64_t at) {
      return static_cast<int>(whole.begin + (whole.end - whole.begin) * at / count);
    };
    return {.begin = edge(index), .end = edge(index + 1)};
  }
};

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA

// Feature vectors at sampled positions. A position is y * width + x on the grid that the map is resized to; only
// the sampled positions are interpolated, so the resized map never exists.
#pragma once

#include "kernels/random.h"
#include "kernels/upsample.h"

namespace infoflow::kernels {

// Uniform positions for the joint pairs, and an independent one for each marginal pair.
struct DrawPositions {
  static constexpr const char* name = "draw_positions";
  RandomStream random;
  In step;
  int height = 1, width = 1;
  int reach = 0;  // if not zero, the marginal position is at most this many rows and columns from the joint one
  Out joint;      // i32 [images, samples]
  Out pairs;      // i32 [images, samples, 2]: the joint position, then the marginal one

  void views(auto&& visit) { visit(step, joint, pairs); }

  INFOFLOW_HD int items() const { return joint.count; }
  INFOFLOW_HD void compute(int item) const {
    const RandomBits bits = random.bits(current_step(step), item);
    const int y = below(bits[0], height);
    const int x = below(bits[1], width);
    joint.as<int>()[item] = y * width + x;
    pairs.as<int>()[2 * item] = y * width + x;
    pairs.as<int>()[2 * item + 1] = partner(bits[2], y, height) * width + partner(bits[3], x, width);
  }
  INFOFLOW_HD int partner(std::uint32_t bits, int coordinate, int extent) const {
    if (reach == 0) return below(bits, extent);
    const int first = std::max(0, coordinate - reach);
    return first + below(bits, std::min(extent, coordinate + reach + 1) - first);
  }
};

// The pixels that a sample reads, each as y * width + x in the map, and their weights.
struct Corners {
  static constexpr int kMost = 4;
  std::array<int, kMost> pixels;
  std::array<float, kMost> weights;
  int count;

  INFOFLOW_HD Corners(const Resize& resize, int position) : pixels{position}, weights{1.0F}, count(1) {
    if (resize.is_identity()) return;
    const Taps rows = resize.rows.taps(position / resize.out.width);
    const Taps columns = resize.columns.taps(position % resize.out.width);
    count = kMost;
    for (int corner = 0; corner < kMost; ++corner) {
      const bool lower = corner >= 2;
      const bool right = corner % 2 == 1;
      pixels[corner] = (lower ? rows.high : rows.low) * resize.in.width + (right ? columns.high : columns.low);
      weights[corner] = (lower ? rows.share : 1.0F - rows.share) * (right ? columns.share : 1.0F - columns.share);
    }
  }
};

struct SampleForward {
  static constexpr const char* name = "sample_forward";
  Resize resize;
  In map;
  In positions;  // i32 [images, samples]
  Out features;  // [images, samples, channels]

  void views(auto&& visit) { visit(map, positions, features); }
  std::size_t bytes() const {
    return features.bytes() + std::min(map.bytes(), features.bytes() * (resize.is_identity() ? 1 : 4));
  }
};

struct SampleBackward {
  static constexpr const char* name = "sample_backward";
  Resize resize;
  In dfeatures, positions;
  Sink dmap;
  Out workspace;

  void views(auto&& visit) { visit(dfeatures, positions, dmap, workspace); }
};

}  // namespace infoflow::kernels

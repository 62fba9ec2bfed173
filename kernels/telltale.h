// Swaps between images whatever gives their class away by itself: small patches, and narrow bands of frequencies.
// Both the image and its spectrum are divided into a grid of cells. A small network guesses the class from each cell
// alone, and the cells that tell it most take the values of the image's partner.
#pragma once

#include "kernels/restyle.h"
#include "kernels/upsample.h"

namespace infoflow::kernels {

inline constexpr int kGridSide = 8;
inline constexpr int kCells = kGridSide * kGridSide;

// The part of a square that one of a cell's `across` x `across` spots covers. None is empty, so they may overlap.
struct Spot {
  int image;
  IndexRange rows, columns;

  INFOFLOW_HD static Spot numbered(int number, int across, int side) {
    const int cell = number / (across * across);
    const int within = number % (across * across);
    const auto range = [&](int part) {
      const int begin = part * side / (kGridSide * across);
      return IndexRange{.begin = begin, .end = std::max(begin + 1, (part + 1) * side / (kGridSide * across))};
    };
    return {.image = cell / kCells,
            .rows = range(cell % kCells / kGridSide * across + within / across),
            .columns = range(cell % kGridSide * across + within % across)};
  }
  INFOFLOW_HD float area() const { return static_cast<float>((rows.end - rows.begin) * (columns.end - columns.begin)); }
};

// Describes each cell of an image by 4x4 mean colours, less the image's own mean.
struct DescribePatches {
  static constexpr const char* name = "describe_patches";
  static constexpr int kSpotsAcross = 4;
  static constexpr int kValues = 3 * kSpotsAcross * kSpotsAcross;

  In planes;  // fp32 [images, 3, side, side]
  In means;   // fp32 [images, 3]
  int side = 0;
  Out cells;  // [images, kCells, kValues]

  void views(auto&& visit) { visit(planes, means, cells); }

  INFOFLOW_HD int items() const { return cells.count / 3; }
  INFOFLOW_HD void compute(int item) const {
    const Spot spot = Spot::numbered(item, kSpotsAcross, side);
    for (int c = 0; c < 3; ++c) {
      const float* plane = planes.as() + (3 * spot.image + c) * side * side;
      float sum = 0;
      for (int y = spot.rows.begin; y < spot.rows.end; ++y) {
        for (int x = spot.columns.begin; x < spot.columns.end; ++x) sum += plane[y * side + x];
      }
      cells.store(3 * item + c, sum / spot.area() - means.as()[3 * spot.image + c]);
    }
  }
};

// Describes each cell of a spectrum by the logarithms of 2x2 mean powers, of the luminance and of two colour
// differences. The mean colour is left out.
struct DescribeBands {
  static constexpr const char* name = "describe_bands";
  static constexpr int kSpotsAcross = 2;
  static constexpr int kValues = 3 * kSpotsAcross * kSpotsAcross;
  static constexpr float kPowerFloor = 1e-3F;

  In spectra;  // fp32 [images, 3, side, side]: cosine transforms
  int side = 0;
  Out cells;  // [images, kCells, kValues]

  void views(auto&& visit) { visit(spectra, cells); }

  INFOFLOW_HD int items() const { return cells.count / 3; }
  INFOFLOW_HD void compute(int item) const {
    const Spot spot = Spot::numbered(item, kSpotsAcross, side);
    const int area = side * side;
    std::array<float, 3> powers{};
    for (int u = spot.rows.begin; u < spot.rows.end; ++u) {
      for (int v = std::max(spot.columns.begin, u == 0 ? 1 : 0); v < spot.columns.end; ++v) {
        const float* at = spectra.as() + 3 * spot.image * area + u * side + v;
        const float red = at[0];
        const float green = at[area];
        const float blue = at[2 * area];
        const std::array opponents{(red + green + blue) / 3, red - green, blue - (red + green) / 2};
        for (int c = 0; c < 3; ++c) powers[c] += opponents[c] * opponents[c];
      }
    }
    for (int c = 0; c < 3; ++c) cells.store(3 * item + c, logf(powers[c] / spot.area() + kPowerFloor) / 2 + 1);
  }
};

// How much each row's guess tells, as a share of what the class itself would: 1 - its entropy / log(classes). The
// guess is first freed of the classes' frequencies.
struct ShareTold {
  static constexpr const char* name = "share_told";
  In logits;      // [rows, classes]
  In log_priors;  // fp32 [classes]
  Out shares;     // fp32 [rows]

  void views(auto&& visit) { visit(logits, log_priors, shares); }

  INFOFLOW_HD int items() const { return shares.count; }
  INFOFLOW_HD void compute(int row) const {
    const int classes = log_priors.count;
    const auto evidence = [&](int label) { return logits.load(row * classes + label) - log_priors.as()[label]; };
    float highest = evidence(0);
    for (int label = 1; label < classes; ++label) highest = std::max(highest, evidence(label));
    float total = 0;
    float weighted = 0;
    for (int label = 0; label < classes; ++label) {
      const float below = evidence(label) - highest;
      const float weight = expf(below);
      total += weight;
      weighted += weight * below;
    }
    shares.as()[row] = 1.0F - (logf(total) - weighted / total) / logf(static_cast<float>(classes));
  }
};

// Marks the cells that stand out, in an image or in its partner: they tell `lead` more than three quarters of its cells
// do. What is spread over more cells is left alone, as the object itself is.
struct ChooseCells {
  static constexpr const char* name = "choose_cells";
  In shares;  // fp32 [images, kCells]
  In lots;    // fp32 [images]: an image keeps all of its cells unless its lot is positive
  float lead = 0;
  Out chosen;  // fp32 [images, kCells], 0 or 1

  void views(auto&& visit) { visit(shares, lots, chosen); }

  INFOFLOW_HD int items() const { return chosen.count; }
  INFOFLOW_HD void compute(int item) const {
    const int image = item / kCells;
    const bool tells = stands_out(image, item % kCells) || stands_out(partner_of(image, lots.count), item % kCells);
    chosen.as()[item] = tells && lots.as()[image] > 0 ? 1.0F : 0.0F;
  }

 private:
  INFOFLOW_HD bool stands_out(int image, int cell) const {
    const float* own = shares.as() + image * kCells;
    int behind = 0;
    for (int other = 0; other < kCells; ++other) behind += own[other] < own[cell] - lead ? 1 : 0;
    return 4 * behind >= 3 * kCells;
  }
};

// Marks the images whose lots are positive, if one share is over `least`.
struct ChooseImages {
  static constexpr const char* name = "choose_images";
  In share, lots;  // fp32
  float least = 0;
  Out chosen;  // fp32 [images], 0 or 1

  void views(auto&& visit) { visit(share, lots, chosen); }

  INFOFLOW_HD int items() const { return chosen.count; }
  INFOFLOW_HD void compute(int image) const {
    chosen.as()[image] = *share.as() > least && lots.as()[image] > 0 ? 1.0F : 0.0F;
  }
};

// Gives each image its partner's values in the chosen cells, and in a margin around them, where the edge of a mark or
// the skirt of a peak may lie.
struct SwapCells {
  static constexpr const char* name = "swap_cells";
  In planes;  // fp32 [images, 3, side, side]
  In chosen;  // fp32 [images, kCells]; if absent, none is
  // fp32 [images], optional. It alone decides on each plane's first value, which is swapped where this is positive.
  In first_chosen;
  int side = 0, margin = 0;  // which is less than half a cell
  Out swapped;

  void views(auto&& visit) { visit(planes, chosen, first_chosen, swapped); }

  INFOFLOW_HD int items() const { return swapped.count / 3; }
  INFOFLOW_HD void compute(int item) const {
    const int area = side * side;
    const int image = item / area;
    const int at = item % area;
    const int source = is_swapped(image, at / side, at % side) ? partner_of(image, items() / area) : image;
    for (int c = 0; c < 3; ++c) swapped.as()[(3 * image + c) * area + at] = planes.as()[(3 * source + c) * area + at];
  }

  INFOFLOW_HD bool is_swapped(int image, int y, int x) const {
    if (first_chosen && y + x == 0) return first_chosen.as()[image] > 0;
    if (!chosen) return false;
    const float* upper = chosen.as() + image * kCells + cell_of(y - margin) * kGridSide;
    const float* lower = chosen.as() + image * kCells + cell_of(y + margin) * kGridSide;
    const int left = cell_of(x - margin);
    const int right = cell_of(x + margin);
    return upper[left] + upper[right] + lower[left] + lower[right] > 0;
  }
  INFOFLOW_HD int cell_of(int at) const { return std::min(std::max(at, 0), side - 1) * kGridSide / side; }
};

}  // namespace infoflow::kernels

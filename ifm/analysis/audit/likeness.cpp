#include "ifm/analysis/audit/likeness.h"

#include <algorithm>
#include <cmath>

namespace infoflow::audit {
namespace {

constexpr int kSide = Thumbnail::kSide;
constexpr float kLast = kSide - 1;
// Correlations: of blurred greys before and after the two are aligned, and then of their details.
constexpr double kWorthAligning = 0.4, kAligned = 0.93, kSameDetail = 0.8;
// In grey levels. It keeps a stamp or a frame that both have from outweighing the rest.
constexpr float kStrongestDetail = 10;
constexpr float kWidestCrop = 7;  // in cells, from each edge

using Plane = std::array<float, Thumbnail::kCells>;

Plane grey_of(const Thumbnail& thumbnail, bool mirrored) {
  Plane grey{};
  for (int cell = 0; cell < Thumbnail::kCells; ++cell) {
    const int y = cell / kSide;
    const int x = mirrored ? kSide - 1 - cell % kSide : cell % kSide;
    grey[cell] = static_cast<float>(luma(thumbnail.at(y, x, 0), thumbnail.at(y, x, 1), thumbnail.at(y, x, 2)));
  }
  return grey;
}

Plane blurred(const Plane& plane) {
  Plane across{};
  Plane result{};
  for (int cell = 0; cell < Thumbnail::kCells; ++cell) {
    const int x = cell % kSide;
    across[cell] = (plane[x > 0 ? cell - 1 : cell] + plane[cell] + plane[x < kSide - 1 ? cell + 1 : cell]) / 3;
  }
  for (int cell = 0; cell < Thumbnail::kCells; ++cell) {
    const int y = cell / kSide;
    result[cell] =
        (across[y > 0 ? cell - kSide : cell] + across[cell] + across[y < kSide - 1 ? cell + kSide : cell]) / 3;
  }
  return result;
}

Plane detail_of(const Plane& grey, const Plane& blur) {
  Plane detail{};
  std::ranges::transform(grey, blur, detail.begin(), [](float own, float near) {
    return std::clamp(own - near, -kStrongestDetail, kStrongestDetail);
  });
  return detail;
}

// Where the first picture's top, bottom, left and right lie in the second, from the same edges of that.
using Shifts = std::array<float, 4>;

// Over every `step`th cell of what both show. Zero if either is flat.
double correlation(const Plane& one, const Plane& other, const Shifts& shifts, int step) {
  double count = 0, sum_a = 0, sum_b = 0, squares_a = 0, squares_b = 0, products = 0;
  const auto place = [](int at, float first, float last) {
    return static_cast<float>(at) + first + (last - first) * static_cast<float>(at) / kLast;
  };
  for (int y = 1; y < kSide - 1; y += step) {
    const float down = place(y, shifts[0], shifts[1]);
    if (down < 0 || down >= kLast) continue;
    const auto row = static_cast<int>(down);
    for (int x = 1; x < kSide - 1; x += step) {
      const float across = place(x, shifts[2], shifts[3]);
      if (across < 0 || across >= kLast) continue;
      const auto column = static_cast<int>(across);
      const float* near = &other[row * kSide + column];
      const float upper = near[0] + (near[1] - near[0]) * (across - static_cast<float>(column));
      const float lower = near[kSide] + (near[kSide + 1] - near[kSide]) * (across - static_cast<float>(column));
      const double a = one[y * kSide + x];
      const double b = upper + (lower - upper) * (down - static_cast<float>(row));
      ++count;
      sum_a += a;
      sum_b += b;
      squares_a += a * a;
      squares_b += b * b;
      products += a * b;
    }
  }
  const double spread_a = squares_a - sum_a * sum_a / count;
  const double spread_b = squares_b - sum_b * sum_b / count;
  return std::min(spread_a, spread_b) > 0.01 * count
             ? (products - sum_a * sum_b / count) / std::sqrt(spread_a * spread_b)
             : 0;
}

// Moves one edge at a time while that helps, by ever smaller strides. Returns the correlation that it reaches.
double align(const Plane& one, const Plane& other, std::initializer_list<float> strides, int step, Shifts& shifts) {
  double best = correlation(one, other, shifts, step);
  for (const float stride : strides) {
    for (double before = -1; best > before;) {
      before = best;
      for (int move = 0; move < 8; ++move) {
        Shifts tried = shifts;
        tried[move / 2] += move % 2 == 0 ? stride : -stride;
        const double found = std::abs(tried[move / 2]) <= kWidestCrop ? correlation(one, other, tried, step) : -1;
        if (found <= best) continue;
        best = found;
        shifts = tried;
      }
    }
  }
  return best;
}

}  // namespace

bool are_near_copies(const Thumbnail& one, const Thumbnail& other) {
  const Plane grey = grey_of(one, false);
  const Plane blur = blurred(grey);
  return std::ranges::any_of(std::array{false, true}, [&](bool mirrored) {
    const Plane other_grey = grey_of(other, mirrored);
    const Plane other_blur = blurred(other_grey);
    Shifts shifts{};
    if (correlation(blur, other_blur, shifts, 3) < kWorthAligning) return false;
    if (align(blur, other_blur, {2, 1}, 3, shifts) < kAligned) return false;
    return align(detail_of(grey, blur), detail_of(other_grey, other_blur), {0.5F, 0.25F}, 1, shifts) >= kSameDetail;
  });
}

}  // namespace infoflow::audit

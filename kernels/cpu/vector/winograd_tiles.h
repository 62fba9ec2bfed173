// How Winograd's forms read a tile, and which form a convolution takes.
#pragma once

#include "kernels/convolution.h"
#include "kernels/cpu/vector/panels.h"
#include "kernels/cpu/vector/split.h"
#include "kernels/cpu/vector/winograd_forms.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA::winograd {

inline constexpr int kMostChannels = 512;

// A tile's pixels of a map, and kMargin more on each side: one for the inputs, and none for the outputs' gradient.
// Those outside the map are zero, as is all of a tile past the last image.
template <class T, int kSide, int kMargin>
class Patch {
 public:
  INFOFLOW_INLINE Patch(const MapShape& shape, const T* map, const Tile<kSide>& tile)
      : map_(map),
        below_(shape.offset(tile.image, tile.y + kSide + kMargin, tile.x)),
        right_(shape.channels),
        down_(shape.width * right_) {
    static constexpr std::array<T, kMostChannels> kZeros{};
    const std::ptrdiff_t corner = shape.offset(tile.image, tile.y - kMargin, tile.x - kMargin);
    const int height = tile.image < shape.images ? shape.height : 0;
#pragma GCC unroll 36
    for (int pixel = 0; pixel < kSpan * kSpan; ++pixel) {
      const unsigned y = tile.y - kMargin + pixel / kSpan;
      const unsigned x = tile.x - kMargin + pixel % kSpan;
      const bool is_inside = y < static_cast<unsigned>(height) && x < static_cast<unsigned>(shape.width);
      pixels_[pixel] = is_inside ? map + (corner + pixel / kSpan * down_ + pixel % kSpan * right_) : kZeros.data();
    }
  }

  // Calls write(point, value), and starts to fetch the rows that the tile below reads first.
  template <class Write>
  INFOFLOW_INLINE void spread(int channel, int lanes, Write&& write) const {
    if (channel * sizeof(T) % 64 == 0) {
      for (int pixel = 0; pixel < kSide * kSide; ++pixel) {
        prefetch(map_, below_ + pixel / kSide * down_ + pixel % kSide * right_ + channel);
      }
    }
    const auto read = [&](int pixel) INFOFLOW_INLINE_LAMBDA { return load(pixels_[pixel] + channel, lanes); };
    if constexpr (kMargin == 1) {
      transform<kSpan, kSide + 2, Form<kSide>::spread_input>(read, write);
    } else {
      transform<kSpan, kSide + 2, Form<kSide>::spread_output_gradient>(read, write);
    }
  }

 private:
  static constexpr int kSpan = kSide + 2 * kMargin;

  const T* map_;
  std::ptrdiff_t below_, right_, down_;
  std::array<const T*, kSpan * kSpan> pixels_;
};

// Calls body.operator()<T, kSide>() with the quickest form that is exact enough for `dtype`.
template <class Body>
auto with_form(const ConvShape& shape, DType dtype, Body&& body) {
  if (dtype == DType::bf16) return body.template operator()<bf16, 2>();
  // Transforming and reading the filters costs about as much as this many tiles.
  constexpr std::int64_t kFilterCost = 16;
  const std::int64_t small = kPoints<2> * (Tile<2>::count(shape.in) + kFilterCost);
  const std::int64_t large = kPoints<4> * (Tile<4>::count(shape.in) + kFilterCost);
  return 10 * large < 9 * small ? body.template operator()<float, 4>() : body.template operator()<float, 2>();
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA::winograd

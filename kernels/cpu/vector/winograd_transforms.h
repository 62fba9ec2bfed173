// F(2x2, 3x3) of Lavin and Gray: a 2x2 tile of outputs is A^T [(G g G^T) . (B^T d B)] A, for a 3x3 filter g and the
// tile's 4x4 inputs d. Summed over channels, the elementwise product becomes 16 matrix products.
#pragma once

#include "kernels/cpu/vector/panels.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA::winograd {

inline constexpr int kPoints = 16;
inline constexpr int kMostChannels = 512;

template <int kCount>
using Line = std::array<Vec, kCount>;

// Each maps one axis. The gradients are the transposes.
INFOFLOW_INLINE Line<4> spread_input(const Line<4>& d) { return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]}; }
INFOFLOW_INLINE Line<4> spread_filter(const Line<3>& g) {
  return {g[0], 0.5F * (g[0] + g[2] + g[1]), 0.5F * (g[0] + g[2] - g[1]), g[2]};
}
INFOFLOW_INLINE Line<2> gather_output(const Line<4>& m) { return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]}; }
INFOFLOW_INLINE Line<4> spread_output_gradient(const Line<2>& y) { return {y[0], y[0] + y[1], y[0] - y[1], -y[1]}; }
INFOFLOW_INLINE Line<3> gather_filter_gradient(const Line<4>& u) {
  return {u[0] + 0.5F * (u[1] + u[2]), 0.5F * (u[1] - u[2]), 0.5F * (u[1] + u[2]) + u[3]};
}

// Applies `kMap` along both axes, from read(row * kIn + column) to write(row * kOut + column, value).
template <int kIn, int kOut, Line<kOut> (*kMap)(const Line<kIn>&), class Read, class Write>
INFOFLOW_INLINE void transform(Read&& read, Write&& write) {
  std::array<Line<kOut>, kIn> rows;
#pragma GCC unroll 4
  for (int row = 0; row < kIn; ++row) {
    Line<kIn> line;
#pragma GCC unroll 4
    for (int column = 0; column < kIn; ++column) line[column] = read(row * kIn + column);
    rows[row] = kMap(line);
  }
#pragma GCC unroll 4
  for (int column = 0; column < kOut; ++column) {
    Line<kIn> line;
#pragma GCC unroll 4
    for (int row = 0; row < kIn; ++row) line[row] = rows[row][column];
    const Line<kOut> result = kMap(line);
#pragma GCC unroll 4
    for (int row = 0; row < kOut; ++row) write(row * kOut + column, result[row]);
  }
}

// A 2x2 tile of a map, by its top left pixel.
struct Tile {
  int image, y, x;

  static int count(const MapShape& shape) {
    return shape.images * ceil_div(shape.height, 2) * ceil_div(shape.width, 2);
  }
  static Tile at(const MapShape& shape, int index) {
    const int across = ceil_div(shape.width, 2);
    const int down = ceil_div(shape.height, 2);
    return {index / across / down, index / across % down * 2, index % across * 2};
  }
  INFOFLOW_INLINE void advance(const MapShape& shape) {
    x += 2;
    if (x < shape.width) return;
    x = 0;
    y += 2;
    if (y < shape.height) return;
    y = 0;
    ++image;
  }
};

// Transformed tiles, as [tile][point][channel].
template <class T>
struct Spread {
  int channels, pitch, stride;
  T* data;

  // The extra cache line keeps a block's rows out of one set.
  Spread(Carver& carver, int tiles, int map_channels)
      : channels(map_channels),
        pitch(round_up(map_channels, kLanes)),
        stride(kPoints * pitch + 64 / sizeof(T)),
        data(carver.take<T>(tiles * stride)) {}

  Matrix<T> at_point(int point, int tiles) const { return {data + point * pitch, tiles, channels, stride}; }

  // Transforms the kSide by kSide pixels centred on each of `tiles` tiles.
  template <int kSide, Line<4> (*kMap)(const Line<kSide>&)>
  void fill(const MapShape shape, const T* map, int first, int tiles) const {
    static constexpr std::array<T, kMostChannels> kZeros{};
    constexpr int kMargin = kSide / 2 - 1;
    const std::ptrdiff_t point_pitch = pitch;
    const int ahead = shape.offset(0, 2 + kMargin, 0);  // the rows that the tile below reads first
    Tile tile = Tile::at(shape, first);
    for (int index = 0; index < tiles; ++index, tile.advance(shape)) {
      std::array<const T*, kSide * kSide> pixels;
#pragma GCC unroll 16
      for (int pixel = 0; pixel < kSide * kSide; ++pixel) {
        const int y = tile.y - kMargin + pixel / kSide;
        const int x = tile.x - kMargin + pixel % kSide;
        pixels[pixel] = shape.contains(y, x) ? map + shape.offset(tile.image, y, x) : kZeros.data();
      }
      const T* corner = map + shape.offset(tile.image, tile.y, tile.x);
      T* out = data + index * stride;
      for_each_vector(shape.channels, [&](int channel, int lanes) INFOFLOW_INLINE_LAMBDA {
        for (int pixel = 0; pixel < 4; ++pixel) {
          prefetch(corner, ahead + shape.offset(0, pixel / 2, pixel % 2) + channel);
        }
        transform<kSide, 4, kMap>(
            [&](int pixel) INFOFLOW_INLINE_LAMBDA { return load(pixels[pixel] + channel, lanes); },
            [&](int point, Vec value) INFOFLOW_INLINE_LAMBDA { store(out + point * point_pitch + channel, value); });
      });
    }
  }
};

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA::winograd

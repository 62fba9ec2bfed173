#include "ifm/analysis/audit/looks.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace infoflow::audit {
namespace {

constexpr int kLevels = 256;
constexpr int kNoiseBlocks = 5;  // along each side
constexpr int kFlatRange = 6;    // of the grey levels in a row of a margin

// One channel of a square.
struct Plane {
  int side = 0;
  std::vector<std::int16_t> values;

  const std::int16_t* row(int y) const { return &values[y * side]; }
};

template <class Mix>
Plane plane_of(const Image& square, const Mix& mix) {
  Plane plane{.side = square.width, .values = std::vector<std::int16_t>(square.pixels.size() / 3)};
  for (std::size_t at = 0; at < plane.values.size(); ++at) plane.values[at] = mix(&square.pixels[3 * at]);
  return plane;
}

Plane grey_of(const Image& square) {
  return plane_of(square, [](const std::uint8_t* pixel) { return luma(pixel[0], pixel[1], pixel[2]); });
}

float ratio(double total, double count) { return static_cast<float>(total / std::max(count, 1.0)); }

// The pixels of each brightness, and the sums of their colours.
struct Histogram {
  struct Bin {
    int pixels = 0, red = 0, blue = 0;
  };
  std::array<Bin, kLevels> bins{};
  int pixels = 0, saturation = 0;

  Histogram(const Image& square, const Plane& grey) : pixels(static_cast<int>(grey.values.size())) {
    for (int at = 0; at < pixels; ++at) {
      const std::uint8_t* pixel = &square.pixels[3 * at];
      Bin& bin = bins[grey.values[at]];
      ++bin.pixels;
      bin.red += pixel[0] - pixel[1];
      bin.blue += 2 * pixel[2] - pixel[0] - pixel[1];
      saturation += std::max({pixel[0], pixel[1], pixel[2]}) - std::min({pixel[0], pixel[1], pixel[2]});
    }
  }

  int quantile(double share) const {
    int level = 0;
    for (int below = bins[0].pixels; below < share * pixels; below += bins[level].pixels) ++level;
    return level;
  }

  Bin between(double low, double high) const {
    Bin total;
    for (int level = quantile(low), last = quantile(high); level <= last; ++level) {
      total.pixels += bins[level].pixels;
      total.red += bins[level].red;
      total.blue += bins[level].blue;
    }
    return total;
  }
};

void add_tones(const Histogram& histogram, Looks& looks) {
  double sum = 0;
  double squares = 0;
  int used = 0;
  for (int level = 0; level < kLevels; ++level) {
    const double pixels = histogram.bins[level].pixels;
    sum += pixels * level;
    squares += pixels * level * level;
    used += pixels > 0 ? 1 : 0;
  }
  looks.brightness = ratio(sum, histogram.pixels);
  looks.contrast = std::sqrt(std::max(0.0F, ratio(squares, histogram.pixels) - looks.brightness * looks.brightness));
  looks.saturation = ratio(histogram.saturation, histogram.pixels);
  const auto level = [&](double share) { return static_cast<float>(histogram.quantile(share)); };
  looks.exposure = {level(0.002),
                    level(0.05),
                    level(0.3),
                    level(0.7),
                    level(0.95),
                    level(0.998),
                    ratio(used, level(0.998) - level(0.002) + 1)};
  const Histogram::Bin dark = histogram.between(0, 0.1);
  const Histogram::Bin middle = histogram.between(0.1, 0.9);
  const Histogram::Bin light = histogram.between(0.9, 1);
  looks.colour = {ratio(dark.red, dark.pixels),     ratio(dark.blue, 2 * dark.pixels),
                  ratio(middle.red, middle.pixels), ratio(middle.blue, 2 * middle.pixels),
                  ratio(light.red, light.pixels),   ratio(light.blue, 2 * light.pixels)};
}

// The mean size of the difference between pixels that lie so far apart.
float difference(const Plane& grey, int down, int across) {
  const int first = std::max(0, -across);
  const int end = grey.side - std::max(0, across);
  int total = 0;
  for (int y = 0; y + down < grey.side; ++y) {
    const std::int16_t* here = grey.row(y);
    const std::int16_t* there = grey.row(y + down);
    for (int x = first; x < end; ++x) total += std::abs(here[x] - there[x + across]);
  }
  return ratio(total, (grey.side - down) * (end - first));
}

// The size of the second difference down and across, which is blind to straight edges. The outermost pixels get zero.
Plane finest_detail(const Plane& plane) {
  Plane detail{.side = plane.side, .values = std::vector<std::int16_t>(plane.values.size())};
  for (int y = 1; y + 1 < plane.side; ++y) {
    const std::int16_t* above = plane.row(y - 1);
    const std::int16_t* here = plane.row(y);
    const std::int16_t* below = plane.row(y + 1);
    const auto down = [&](int x) { return above[x] - 2 * here[x] + below[x]; };
    for (int x = 1; x + 1 < plane.side; ++x) {
      detail.values[y * plane.side + x] = std::abs(down(x - 1) - 2 * down(x) + down(x + 1));
    }
  }
  return detail;
}

struct Box {
  int top = 0, left = 0, bottom = 0, right = 0;

  int area() const { return (bottom - top) * (right - left); }
};

// One of `parts` by `parts`.
Box block_of(int side, int parts, int row, int column) {
  return {.top = row * side / parts,
          .left = column * side / parts,
          .bottom = (row + 1) * side / parts,
          .right = (column + 1) * side / parts};
}

float mean_in(const Plane& plane, const Box& box) {
  int total = 0;
  for (int y = box.top; y < box.bottom; ++y)
    total = std::accumulate(plane.row(y) + box.left, plane.row(y) + box.right, total);
  return ratio(total, box.area());
}

// Immerkaer's estimate (1996), from the smoother blocks, since texture would count as noise.
float noise_of(const Plane& detail) {
  constexpr float kDeviationsPerDetail = 0.209F;
  std::array<float, kNoiseBlocks * kNoiseBlocks> blocks{};
  for (int block = 0; block < kNoiseBlocks * kNoiseBlocks; ++block) {
    blocks[block] = mean_in(detail, block_of(detail.side, kNoiseBlocks, block / kNoiseBlocks, block % kNoiseBlocks));
  }
  std::ranges::sort(blocks);
  return kDeviationsPerDetail * blocks[blocks.size() / 4];
}

void add_detail(const Image& square, const Plane& grey, Looks& looks) {
  constexpr float kFloor = 0.1F;
  constexpr std::array<std::pair<int, int>, 10> kOffsets{
      {{0, 1}, {1, 0}, {1, 1}, {1, -1}, {0, 2}, {2, 0}, {2, 2}, {2, -2}, {0, 4}, {4, 0}}};
  const float coarse = (difference(grey, 0, 3) + difference(grey, 3, 0)) / 2 + kFloor;
  for (std::size_t index = 0; index < kOffsets.size(); ++index) {
    looks.grain[index] = std::log((difference(grey, kOffsets[index].first, kOffsets[index].second) + kFloor) / coarse);
  }
  // One colour has all of a sensor's noise, of which grey has averaged some away.
  const Plane detail = finest_detail(plane_of(square, [](const std::uint8_t* pixel) { return pixel[1]; }));
  const float fine = mean_in(detail, {.bottom = detail.side, .right = detail.side}) + kFloor;
  const std::int64_t squares =
      std::inner_product(detail.values.begin(), detail.values.end(), detail.values.begin(), std::int64_t{0});
  looks.sharpness = fine / coarse;
  looks.noise = noise_of(detail);
  looks.grain[10] = std::log(looks.sharpness);
  looks.grain[11] = std::log((std::sqrt(ratio(squares, detail.values.size())) + kFloor) / fine);  // specks raise it
}

// How many lines from both ends inwards are all of one grey. `step` leads along a line, and `pitch` to the next one.
float flat_margins(const Plane& grey, int step, int pitch) {
  const auto is_flat = [&](int line) {
    const int first = grey.values[line * pitch];
    for (int at = 1; at < grey.side; ++at) {
      if (std::abs(grey.values[line * pitch + at * step] - first) > kFlatRange) return false;
    }
    return true;
  };
  int lines = 0;
  while (2 * lines < grey.side && is_flat(lines) && is_flat(grey.side - 1 - lines)) ++lines;
  return std::sqrt(ratio(lines, grey.side));
}

void add_border(const Image& square, const Plane& grey, Looks& looks) {
  const int side = grey.side;
  const int inset = side / 6;
  std::array<double, 3> colour{};
  double variety = 0;
  double step = 0;
  int count = 0;
  const auto add = [&](int outer, int next, int inner) {
    for (int channel = 0; channel < 3; ++channel) colour[channel] += square.pixels[3 * outer + channel];
    variety += std::abs(grey.values[outer] - grey.values[next]);
    step += std::abs(grey.values[outer] - grey.values[inner]);
    ++count;
  };
  for (int at = 0; at + inset < side; ++at) {
    for (const auto& [outer, inner] : {std::pair(0, inset), std::pair(side - 1, side - 1 - inset)}) {
      add(outer * side + at, outer * side + at + inset, inner * side + at);
      add(at * side + outer, (at + inset) * side + outer, at * side + inner);
    }
  }
  looks.border = {ratio(colour[0], count),          ratio(colour[1], count),       ratio(colour[2], count),
                  std::sqrt(ratio(variety, count)), std::sqrt(ratio(step, count)), flat_margins(grey, 1, side),
                  flat_margins(grey, side, 1)};
}

void add_shading(const Plane& grey, Looks& looks) {
  constexpr float kFloor = 8;
  const auto light = [&](int row, int column) {
    return std::log(mean_in(grey, block_of(grey.side, 5, row, column)) + kFloor);
  };
  const float corners = (light(0, 0) + light(0, 4) + light(4, 0) + light(4, 4)) / 4;
  const float sides = (light(0, 2) + light(2, 0) + light(2, 4) + light(4, 2)) / 4;
  looks.shading = {light(0, 4) + light(2, 4) + light(4, 4) - light(0, 0) - light(2, 0) - light(4, 0),
                   light(4, 0) + light(4, 2) + light(4, 4) - light(0, 0) - light(0, 2) - light(0, 4), corners - sides,
                   sides - light(2, 2)};
}

}  // namespace

Looks looks_of(const Image& square) {
  const Plane grey = grey_of(square);
  Looks looks;
  add_tones(Histogram(square, grey), looks);
  add_detail(square, grey, looks);
  add_border(square, grey, looks);
  add_shading(grey, looks);
  return looks;
}

Thumbnail thumbnail_of(const Image& square) {
  constexpr float kDetailScale = 5;  // takes the root of the largest possible detail to under 256
  const Image small = stretched_square(square, Thumbnail::kSide);
  const Plane detail = finest_detail(grey_of(square));
  Thumbnail thumbnail;
  for (int cell = 0; cell < Thumbnail::kCells; ++cell) {
    const Box box = block_of(detail.side, Thumbnail::kSide, cell / Thumbnail::kSide, cell % Thumbnail::kSide);
    std::int16_t strongest = 0;
    for (int y = box.top; y < box.bottom; ++y) {
      strongest = std::max(strongest, *std::max_element(detail.row(y) + box.left, detail.row(y) + box.right));
    }
    std::uint8_t* values = &thumbnail.values[cell * Thumbnail::kChannels];
    std::copy_n(&small.pixels[3 * cell], 3, values);
    values[3] = static_cast<std::uint8_t>(kDetailScale * std::sqrt(static_cast<float>(strongest)));
  }
  return thumbnail;
}

}  // namespace infoflow::audit

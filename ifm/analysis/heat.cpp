#include "ifm/analysis/heat.h"

#include <algorithm>
#include <cmath>

namespace infoflow {
namespace {

// A pixel's place between two cells of the map, along one axis.
struct Place {
  bool is_seen = false;
  int before = 0, after = 0;
  float share = 0;  // of the way to the second
};

struct Axis {
  int pixels = 0, shorter_side = 0, cells = 0;
};

// It undoes the crop, and then `central_square` or `stretched_square`.
std::vector<Place> places_along(const Axis& axis, const Preprocessing& input) {
  const bool is_stretched = input.fit == Preprocessing::Fit::stretch;
  const std::int64_t scaled =
      is_stretched ? input.resize : std::int64_t{axis.pixels} * input.resize / axis.shorter_side;
  const int cropped = (input.resize - input.size) / 2;
  const double margin = std::nearbyint(static_cast<double>(scaled - input.resize) / 2) + cropped;
  std::vector<Place> places;
  places.reserve(axis.pixels);
  for (int pixel = 0; pixel < axis.pixels; ++pixel) {
    const double across = ((pixel + 0.5) * static_cast<double>(scaled) / axis.pixels - margin) / input.size;
    const double cell = std::clamp(across * axis.cells - 0.5, 0.0, axis.cells - 1.0);
    const auto before = static_cast<int>(cell);
    places.push_back({.is_seen = across >= 0 && across <= 1,
                      .before = before,
                      .after = std::min(before + 1, axis.cells - 1),
                      .share = static_cast<float>(cell - before)});
  }
  return places;
}

// Where no place speaks for the class, the map still shows which speak least against it.
std::vector<float> relative(std::vector<float> values) {
  const auto [least, peak] = std::ranges::minmax(values);
  const float floor = peak > 0 ? std::max(least, 0.0F) : least;
  for (float& value : values) value = value > floor ? (value - floor) / (peak - floor) : 0;
  return values;
}

}  // namespace

HostTensor heat_over(const Image& image, const HostTensor& map, const Preprocessing& input) {
  const int shorter = std::min(image.height, image.width);
  const std::vector<Place> rows =
      places_along({.pixels = image.height, .shorter_side = shorter, .cells = map.shape[0]}, input);
  const std::vector<Place> columns =
      places_along({.pixels = image.width, .shorter_side = shorter, .cells = map.shape[1]}, input);
  const std::vector<float> cells = relative(map.values);
  const auto along_row = [&](int row, const Place& column) {
    return std::lerp(cells[row * map.shape[1] + column.before], cells[row * map.shape[1] + column.after], column.share);
  };
  HostTensor heat{.shape = {image.height, image.width}};
  heat.values.reserve(rows.size() * columns.size());
  for (const Place& row : rows) {
    for (const Place& column : columns) {
      heat.values.push_back(row.is_seen && column.is_seen
                                ? std::lerp(along_row(row.before, column), along_row(row.after, column), row.share)
                                : NAN);
    }
  }
  return heat;
}

}  // namespace infoflow

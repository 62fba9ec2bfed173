#include "ifm/analysis/audit/places.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace infoflow::audit {
namespace {

constexpr int kSide = Thumbnail::kSide, kChannels = Thumbnail::kChannels;
constexpr int kSpots = Thumbnail::kCells * kChannels;
constexpr int kLeastSpots = 4, kMostSpots = 256;
constexpr float kShareOfPeak = 0.4F;  // that a spot must reach
constexpr double kDeviationsOverChance = 4;
// Colours that tell the class over more of the picture than this belong to the whole of it.
constexpr double kLargestPatch = 0.3;
constexpr int kWidestHole = 8;  // in cells: a mark's outline may show while its inside does not

float read_spot(const Thumbnail& thumbnail, int spot, Place::Reading reading) {
  const auto own = static_cast<float>(thumbnail.values[spot]);
  if (reading == Place::Reading::colours) return own;
  const int y = spot / kChannels / kSide;
  const int x = spot / kChannels % kSide;
  const auto at = [&](int row, int column) {
    return thumbnail.at(std::clamp(row, 0, kSide - 1), std::clamp(column, 0, kSide - 1), spot % kChannels);
  };
  return own - static_cast<float>(at(y - 1, x) + at(y + 1, x) + at(y, x - 1) + at(y, x + 1)) / 4;
}

struct Analysis {
  std::vector<float> explained;  // for each spot: the share of its variance, beyond what chance would explain
  double chance_deviation = 0;   // of that
};

Analysis analyse_variance(const std::vector<Thumbnail>& thumbnails, const Half& half, Place::Reading reading) {
  std::vector<std::vector<int>> by_class(half.classes);
  for (int row = 0; row < half.size(); ++row) by_class[half.labels[row]].push_back(half.items[row]);
  std::erase_if(by_class, [](const std::vector<int>& items) { return items.empty(); });
  std::vector<double> sums(kSpots);
  std::vector<double> squares(kSpots);
  std::vector<double> class_squares(kSpots);
  for (const std::vector<int>& items : by_class) {
    std::vector<double> class_sums(kSpots);
    for (const int item : items) {
      for (int spot = 0; spot < kSpots; ++spot) {
        const double value = read_spot(thumbnails[item], spot, reading);
        class_sums[spot] += value;
        squares[spot] += value * value;
      }
    }
    for (int spot = 0; spot < kSpots; ++spot) {
      sums[spot] += class_sums[spot];
      class_squares[spot] += class_sums[spot] * class_sums[spot] / static_cast<double>(items.size());
    }
  }
  const double count = half.size();
  const double freedom = static_cast<double>(by_class.size()) - 1;
  const double spare = std::max(1.0, count - freedom - 1);
  Analysis analysis{.chance_deviation = std::sqrt(2 * freedom / (count * spare))};
  for (int spot = 0; spot < kSpots; ++spot) {
    const double between = class_squares[spot] - sums[spot] * sums[spot] / count;
    const double within = squares[spot] - class_squares[spot];
    // A variance of one grey level is added, so that what hardly changes explains nothing.
    analysis.explained.push_back(static_cast<float>((between - freedom * within / spare) / (between + within + count)));
  }
  return analysis;
}

// The cells near these, with the holes between them filled.
std::vector<bool> covering(const std::vector<bool>& cells) {
  const auto has = [&](int y, int x) { return y >= 0 && y < kSide && x >= 0 && x < kSide && cells[y * kSide + x]; };
  std::vector<bool> mask(cells.size());
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; ++x) {
      // Past the edge, the picture's frame closes a hole.
      const auto is_closed = [&](int down, int across) {
        for (int step = 1; step <= kWidestHole; ++step) {
          if (has(y + step * down, x + step * across)) return 2;
        }
        const int row = y + kWidestHole * down;
        const int column = x + kWidestHole * across;
        return row < 0 || row >= kSide || column < 0 || column >= kSide ? 1 : 0;
      };
      bool is_covered = is_closed(1, 0) * is_closed(-1, 0) >= 2 && is_closed(0, 1) * is_closed(0, -1) >= 2;
      for (int near = 0; near < 9; ++near) is_covered = is_covered || has(y + near / 3 - 1, x + near % 3 - 1);
      mask[y * kSide + x] = is_covered;
    }
  }
  return mask;
}

// The smallest region that holds most of the cells.
void name_place(Place& place, const std::vector<bool>& cells) {
  struct Span {
    int begin = 0, end = kSide;
  };
  struct Region {
    const char* name = "";
    Span rows, columns;
  };
  constexpr Span kFirst{.begin = 0, .end = 12}, kMiddle{.begin = 8, .end = 24}, kLast{.begin = 20, .end = kSide};
  constexpr std::array<Region, 13> kRegions{
      {{.name = "The top left corner", .rows = kFirst, .columns = kFirst},
       {.name = "The top right corner", .rows = kFirst, .columns = kLast},
       {.name = "The bottom left corner", .rows = kLast, .columns = kFirst},
       {.name = "The bottom right corner", .rows = kLast, .columns = kLast},
       {.name = "The middle of the top", .rows = kFirst, .columns = kMiddle},
       {.name = "The middle of the bottom", .rows = kLast, .columns = kMiddle},
       {.name = "The middle of the left side", .rows = kMiddle, .columns = kFirst},
       {.name = "The middle of the right side", .rows = kMiddle, .columns = kLast},
       {.name = "The middle of the picture", .rows = kMiddle, .columns = kMiddle},
       {.name = "The top of the picture", .rows = kFirst},
       {.name = "The bottom of the picture", .rows = kLast},
       {.name = "The left side", .columns = kFirst},
       {.name = "The right side", .columns = kLast}}};
  const auto weight_in = [&](const Region& region) {
    double weight = 0;
    for (int y = region.rows.begin; y < region.rows.end; ++y) {
      for (int x = region.columns.begin; x < region.columns.end; ++x) {
        if (cells[y * kSide + x]) weight += place.map[y * kSide + x];
      }
    }
    return weight;
  };
  const auto found =
      std::ranges::find_if(kRegions, [&](const Region& region) { return weight_in(region) >= 0.85 * weight_in({}); });
  place.is_compact = found != kRegions.end();
  place.name = place.is_compact ? found->name : "A pattern at fixed places";
}

}  // namespace

std::optional<Place> find_place(const std::vector<Thumbnail>& thumbnails, const Half& half, Place::Reading reading) {
  const auto [explained, chance_deviation] = analyse_variance(thumbnails, half, reading);
  Place place{.reading = reading, .map = std::vector<float>(Thumbnail::kCells), .spots = std::vector<int>(kSpots)};
  for (int spot = 0; spot < kSpots; ++spot) {
    place.map[spot / kChannels] = std::max(place.map[spot / kChannels], explained[spot]);
  }
  const float peak = std::ranges::max(place.map);
  const double least =
      std::max<double>(kShareOfPeak * peak, std::min<double>(kDeviationsOverChance * chance_deviation, peak));
  std::vector<bool> cells(Thumbnail::kCells);
  for (int cell = 0; cell < Thumbnail::kCells; ++cell) cells[cell] = place.map[cell] >= least;
  const bool is_everywhere = static_cast<double>(std::ranges::count(cells, true)) > kLargestPatch * Thumbnail::kCells;
  if (peak <= 0 || (reading == Place::Reading::colours && is_everywhere)) return std::nullopt;

  const auto strength = [&all = explained](int spot) { return all[spot]; };
  std::iota(place.spots.begin(), place.spots.end(), 0);
  std::ranges::stable_sort(place.spots, std::greater(), strength);
  const auto telling = std::ranges::count_if(place.spots, [&](int spot) { return strength(spot) >= least; });
  place.spots.resize(std::clamp<std::ptrdiff_t>(telling, kLeastSpots, kMostSpots));
  place.mask = covering(cells);
  name_place(place, cells);
  return place;
}

FeatureTable read_place(const std::vector<Thumbnail>& thumbnails, const Place& place) {
  FeatureTable table{.columns = static_cast<int>(place.spots.size())};
  table.values.reserve(thumbnails.size() * place.spots.size());
  for (const Thumbnail& thumbnail : thumbnails) {
    for (const int spot : place.spots) table.values.push_back(read_spot(thumbnail, spot, place.reading));
  }
  return table;
}

}  // namespace infoflow::audit

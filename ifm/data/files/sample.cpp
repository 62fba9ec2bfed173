#include "ifm/data/files/sample.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ifm/data/files/parallel.h"
#include "ifm/data/files/raster.h"

namespace infoflow {
namespace {

constexpr std::size_t kSampledFiles = 63;
constexpr std::size_t kSampledValues = 20'000;  // of each file
constexpr std::size_t kOutlierOneIn = 5000;     // a dead or a hot pixel must not set the scale
constexpr std::array kBackgrounds{255, 0, 128};

// Spread evenly over the names, and so over the classes. The golden ratio keeps clear of any period in them.
std::vector<Path> sample_of(const Listing& listing, bool only_training) {
  std::vector<const ListedImage*> images;
  for (const ListedImage& image : listing.images) {
    if (!only_training || image.part.value_or(Part::train) == Part::train) images.push_back(&image);
  }
  std::vector<Path> paths;
  for (std::size_t index = 0; index < std::min(images.size(), kSampledFiles); ++index) {
    const double place =
        std::fmod(static_cast<double>(index) * std::numbers::phi, 1.0) * static_cast<double>(images.size());
    paths.push_back(listing.path_of(*images[images.size() <= kSampledFiles ? index : static_cast<std::size_t>(place)]));
  }
  return paths;
}

std::vector<float> some_values(const Raster& raster) {
  std::vector<float> values;
  const std::size_t step = (raster.deep.size() / kSampledValues + 1) * raster.channels;
  for (std::size_t pixel = 0; pixel < raster.deep.size(); pixel += step) {
    std::copy_if(&raster.deep[pixel], &raster.deep[pixel] + (raster.channels >= 3 ? 3 : 1), std::back_inserter(values),
                 [](float value) { return std::isfinite(value); });
  }
  return values;
}

void choose_scale(std::vector<float> values, Preprocessing& input) {
  if (values.empty()) return;
  std::ranges::sort(values);
  std::size_t outliers = values.size() / kOutlierOneIn;
  if (values[outliers] == values[values.size() - 1 - outliers]) outliers = 0;
  const double black = values[outliers];
  const double white = values[values.size() - 1 - outliers];
  const bool fills_16_bits = black >= 0 && white <= 65535 && white - black > 65535 / 2.0;
  if (black == white || fills_16_bits) return;
  input.deep_black = black;
  input.deep_white = white;
}

// The mean step from a sample to those of its neighbours.
double contrast_of(const Image& image) {
  double total = 0;
  const std::size_t row = 3 * image.width;
  for (std::size_t index = row + 3; index < image.pixels.size(); ++index) {
    total += std::abs(image.pixels[index] - image.pixels[index - 3]) +
             std::abs(image.pixels[index] - image.pixels[index - row]);
  }
  return total / static_cast<double>(image.pixels.size());
}

// For each of the backgrounds, whether the image all but vanishes against it.
std::array<bool, kBackgrounds.size()> vanishes(const Raster& raster, const Preprocessing& input) {
  std::array<double, kBackgrounds.size()> contrasts{};
  std::ranges::transform(kBackgrounds, contrasts.begin(), [&](int grey) {
    return contrast_of(
        to_image(raster, {.background = grey, .deep_black = input.deep_black, .deep_white = input.deep_white}));
  });
  std::array<bool, kBackgrounds.size()> lost{};
  std::ranges::transform(contrasts, lost.begin(), [&](double each) { return each < std::ranges::max(contrasts) / 10; });
  return lost;
}

}  // namespace

int median_side_of(const Listing& listing) {
  const std::vector<Path> paths = sample_of(listing, false);
  std::vector<int> sides(paths.size());
  failures_in_parallel(static_cast<int>(paths.size()), [&](int index) {
    const Raster raster = decode_raster(read_image_file(paths[index]), {.header_only = true});
    sides[index] = std::min(raster.height, raster.width);
  });
  std::erase(sides, 0);
  if (sides.empty()) read_image(paths[0]);  // throws, with the file's name
  std::ranges::sort(sides);
  return sides.at(sides.size() / 2);
}

Preprocessing with_levels_of(const Listing& listing, Preprocessing wanted) {
  const std::vector<Path> paths = sample_of(listing, true);
  const int count = static_cast<int>(paths.size());
  std::vector<std::vector<float>> values(count);
  std::vector<char> has_alpha(count);
  // A file that fails here is named when the whole set is decoded.
  failures_in_parallel(count, [&](int index) {
    const std::string bytes = read_image_file(paths[index]);
    const Raster header = decode_raster(bytes, {.header_only = true});
    has_alpha[index] = static_cast<char>(header.has_alpha());
    if (header.is_deep) values[index] = some_values(decode_raster(bytes));
  });
  std::vector<float> all;
  for (const std::vector<float>& some : values) all.insert(all.end(), some.begin(), some.end());
  choose_scale(std::move(all), wanted);

  std::vector<std::array<bool, kBackgrounds.size()>> lost(count);
  failures_in_parallel(count, [&](int index) {
    if (has_alpha[index] != 0) lost[index] = vanishes(decode_raster(read_image_file(paths[index])), wanted);
  });
  wanted.background = *std::ranges::min_element(kBackgrounds, {}, [&](const int& grey) {
    return std::ranges::count_if(lost, [&](const auto& each) { return each[&grey - kBackgrounds.data()]; });
  });
  return wanted;
}

}  // namespace infoflow

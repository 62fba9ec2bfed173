// The data set of --data: its files are listed, split and decoded into the cache.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/checksum.h"
#include "ifm/data/image_cache.h"
#include "ifm/data/listing.h"
#include "ifm/data/sources.h"
#include "ifm/data/stored_images.h"

namespace infoflow {
namespace {

// The median shorter side of a few of the images, within what networks are made for.
int natural_size(const Listing& listing) {
  constexpr int kLeast = 32;
  constexpr int kMost = 224;
  std::array<int, 5> sides{};
  for (std::size_t index = 0; index < sides.size(); ++index) {
    const ListedImage& listed = listing.images[listing.images.size() * index / sides.size()];
    const Image image = read_image(listing.root / listed.name, {.least_side = kMost});
    sides[index] = std::clamp(std::min(image.height, image.width), kLeast, kMost);
  }
  std::ranges::sort(sides);
  return sides[sides.size() / 2];
}

// With ImageNet's moments, which pretrained weights expect.
Preprocessing preprocessing_for(const Settings& settings, const Listing& listing) {
  const int size = settings.size > 0 ? settings.size : natural_size(listing);
  return {size, static_cast<int>(std::lround(size / settings.crop)), {0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}};
}

void require_trainable(const Listing& listing, const Settings& settings) {
  const std::string& source = settings.data;
  require<UsageError>(
      listing.has_columns || ((settings.path_column + settings.label_column + settings.split_column).empty() &&
                              settings.attribute_columns.empty()),
      "columns are for a CSV manifest, and {} is a folder of classes", source);
  const Attribute& label = listing.schema.label;
  require(label.count() >= 2, "{} has only the class '{}', and a classifier needs two", source, label.values[0]);
  std::vector<bool> trains(label.count());
  for (const ListedImage& image : listing.images) {
    trains[image.label] = trains[image.label] || image.part == Part::train;
  }
  for (int index = 0; index < label.count(); ++index) {
    require(trains[index], "the class '{}' of {} has no training image", label.values[index], source);
  }
  for (const Part part : {Part::validation, Part::test}) {
    require(std::ranges::count(listing.images, part, &ListedImage::part) > 0,
            "{} has too few images to keep some for validation and testing: a class needs three", source);
  }
}

// Numbers the labels as a stored run does.
void adopt_classes(Listing& listing, const Attribute& known, const std::string& source) {
  std::map<std::string, int> numbers;
  for (const std::string& name : known.values) numbers.emplace(name, numbers.size());
  for (ListedImage& image : listing.images) {
    const std::string& name = listing.schema.label.values[image.label];
    require(numbers.contains(name), "{} has the class '{}', which the run was not trained on", source, name);
    image.label = numbers[name];
  }
  listing.schema.label.values = known.values;
}

// Attributes are left out, since the model never sees them.
std::string fingerprint_of(const Listing& listing, std::uint32_t content) {
  std::vector<int> facts;
  for (const ListedImage& image : listing.images) {
    facts.insert(facts.end(), {image.label, static_cast<int>(image.part.value_or(Part::train))});
  }
  return FilesFingerprint{static_cast<unsigned>(listing.images.size()), content, checksum_of(facts)}.text();
}

}  // namespace

std::unique_ptr<Dataset> open_image_files(const Settings& settings, const Target& target, DataContext& context,
                                          const TrainedOn* trained) {
  Listing listing = list_images(settings);
  if (trained != nullptr) adopt_classes(listing, trained->schema.label, settings.data);
  const bool has_test = std::ranges::count(listing.images, Part::test, &ListedImage::part) > 0;
  const std::string split_note = complete_split(listing, settings.split_seed);
  if (trained == nullptr) require_trainable(listing, settings);
  listing.schema.input = trained != nullptr ? trained->schema.input : preprocessing_for(settings, listing);

  const Path source = std::filesystem::canonical(settings.data);
  const auto cache = std::make_shared<ImageCache>(
      ImageCache::Request{settings.cache, source, listing.schema.input.resize, context.say},
      static_cast<int>(listing.images.size()), [&](int image) { return listing.root / listing.images[image].name; });
  ImageStore store{.schema = listing.schema,
                   .read = [cache](int record, std::span<std::uint8_t> pixels) { cache->read(record, pixels); },
                   .fingerprint = fingerprint_of(listing, cache->checksum())};
  // Data that is new to a run is tested whole, unless it names its own test images.
  const bool is_new = trained != nullptr && store.fingerprint != trained->fingerprint;
  if (is_new && !has_test) {
    require(source != trained->source && cache->checksum() != FilesFingerprint::parse(trained->fingerprint).content,
            "{} has the run's own images, but has changed, so nothing tells which of them it held out", settings.data);
  }
  for (int record = 0; record < std::ssize(listing.images); ++record) {
    const ListedImage& image = listing.images[record];
    const Part part = is_new && !has_test ? Part::test : image.part.value_or(Part::train);
    store.parts[static_cast<int>(part)].push_back({record, image.label, image.cue});
  }
  const std::string name = source.filename();
  store.description = is_new
                          ? fmt::format("{} ({} images)", name, store.parts[2].size())
                          : fmt::format("{} ({} classes at {} pixels; {} training, {} validation and {} test images{})",
                                        name, store.schema.classes(), store.schema.input.size, store.parts[0].size(),
                                        store.parts[1].size(), store.parts[2].size(), split_note);
  return make_stored_images(std::move(store), settings, target);
}

}  // namespace infoflow

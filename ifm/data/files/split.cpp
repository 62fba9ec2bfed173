#include "ifm/data/files/split.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "engine/checksum.h"
#include "engine/ops.h"

namespace infoflow {
namespace {

constexpr int kHeldOutOneIn = 10;
constexpr int kMixed = -1;

// Images that go to one part.
struct Unit {
  int label = 0, cue = 0;  // or kMixed
  std::uint32_t lot = 0;
  std::vector<ListedImage*> images;
  bool is_bound = false;  // to an image of a part that the data gives

  int size() const { return static_cast<int>(images.size()); }
};

// For each image, the first of those that it is tied to.
std::vector<int> leaders_of(const Listing& listing) {
  std::vector<int> leaders(listing.images.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  if (listing.rules < 2) return leaders;
  const auto leader = [&](int image) {
    for (; leaders[image] != image; image = leaders[image]) leaders[image] = leaders[leaders[image]];
    return image;
  };
  const auto tie = [&](int one, int other) {
    const std::array both{leader(one), leader(other)};
    leaders[std::ranges::max(both)] = std::ranges::min(both);
  };
  std::unordered_map<std::uint64_t, int> pictures(leaders.size());
  std::unordered_map<int, int> families;
  for (int index = 0; index < std::ssize(leaders); ++index) {
    const ListedImage& image = listing.images[index];
    tie(index, pictures.try_emplace(image.identity.pixels, index).first->second);
    if (image.family != kUnknown) tie(index, families.try_emplace(image.family, index).first->second);
  }
  for (int index = 0; index < std::ssize(leaders); ++index) leaders[index] = leader(index);
  return leaders;
}

// Those that may leave the training part.
std::vector<Unit> free_units(Listing& listing, int seed) {
  const std::vector<int> leaders = leaders_of(listing);
  const RandomStream random = random_stream(seed, "split");
  std::vector<Unit> units(leaders.size());
  for (std::size_t index = 0; index < leaders.size(); ++index) {
    ListedImage& image = listing.images[index];
    Unit& unit = units[leaders[index]];
    if (image.part != Part::train) {
      unit.is_bound = unit.is_bound || image.part == Part::validation;
      continue;
    }
    if (unit.images.empty()) {
      unit.label = image.label;
      unit.cue = image.cue;
      unit.lot = random.bits(0, checksum_of(image.name))[0];
    }
    if (unit.label != image.label) unit.label = kMixed;
    if (unit.label == kMixed || unit.cue != image.cue) unit.cue = kMixed;
    unit.images.push_back(&image);
  }
  std::erase_if(units, [](const Unit& unit) { return unit.images.empty() || unit.is_bound; });
  return units;
}

// Each group gives at least one unit to each part. So a class whose groups are tiny is split as a whole.
void merge_tiny_groups(std::vector<Unit>& units) {
  std::map<int, std::map<int, int>> sizes;
  for (const Unit& unit : units) ++sizes[unit.label][unit.cue];
  std::map<int, bool> merges;
  for (const auto& [label, groups] : sizes) {
    std::size_t total = 0;
    for (const auto& [cue, size] : groups) total += size;
    merges[label] = total < kHeldOutOneIn * groups.size();
  }
  for (Unit& unit : units) {
    if (merges[unit.label]) unit.cue = kMixed;
  }
}

// Takes units in their order, passing over those that would overshoot.
void split_group(std::vector<const Unit*> units, const std::vector<Part>& missing) {
  if (units.size() <= missing.size()) return;
  int images = 0;
  for (const Unit* unit : units) images += unit->size();
  const int share = std::max(1, (images + kHeldOutOneIn / 2) / kHeldOutOneIn);
  std::size_t needed = missing.size();  // units that must stay, for the later parts and for training
  for (const Part part : missing) {
    std::vector<const Unit*> rest;
    std::vector<const Unit*> taken;
    int room = share;
    for (const Unit* unit : units) {
      const bool fits = unit->size() < 2 * room && units.size() - taken.size() > needed;
      (fits ? taken : rest).push_back(unit);
      if (fits) room -= unit->size();
    }
    if (taken.empty()) {
      const auto smallest = std::ranges::min_element(rest, {}, &Unit::size);
      taken.push_back(*smallest);
      rest.erase(smallest);
    }
    for (const Unit* unit : taken) {
      for (ListedImage* image : unit->images) image->part = part;
    }
    units = std::move(rest);
    --needed;
  }
}

}  // namespace

std::vector<Part> complete_split(Listing& listing, int seed) {
  std::vector<Part> missing{Part::validation, Part::test};
  std::erase_if(missing, [&](Part part) { return listing.gives(part); });
  for (ListedImage& image : listing.images) image.part = image.part.value_or(Part::train);
  if (missing.empty()) return missing;
  std::vector<Unit> units = free_units(listing, seed);
  if (listing.rules >= 2) merge_tiny_groups(units);
  std::map<std::pair<int, int>, std::vector<const Unit*>> groups;
  for (const Unit& unit : units) groups[{unit.label, unit.cue}].push_back(&unit);
  for (auto& [group, members] : groups) {
    std::ranges::stable_sort(members, {}, &Unit::lot);
    split_group(std::move(members), missing);
  }
  return missing;
}

}  // namespace infoflow

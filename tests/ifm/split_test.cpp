#include "ifm/data/files/split.h"

#include <map>
#include <random>
#include <set>

#include "tests/support.h"

namespace infoflow {
namespace {

ListedImage numbered(int number, int label, int cue = 0) {
  return {.name = std::to_string(number),
          .label = label,
          .cue = cue,
          .identity = {.pixels = static_cast<std::uint64_t>(number)}};
}

double count_in(const Listing& listing, Part part) {
  return static_cast<double>(std::ranges::count(listing.images, part, &ListedImage::part));
}

TEST(Split, TheFirstRulesAreStratifiedSeededAndKeepEachGroupInTraining) {
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    Listing listing{.rules = 1};
    std::array<int, 6> sizes{};
    for (int group = 0; group < 6; ++group) {
      sizes[group] = 1 + static_cast<int>(random() % (group < 3 ? 5 : 300));
      for (int index = 0; index < sizes[group]; ++index) {
        listing.images.push_back({fmt::format("{}/{}", group, index), group / 2, group % 2});
      }
    }
    const auto parts_for = [&](int seed) {
      Listing copy = listing;
      complete_split(copy, seed);
      std::vector<int> parts;
      parts.reserve(copy.images.size());
      for (const ListedImage& image : copy.images) parts.push_back(static_cast<int>(image.part.value_or(Part{3})));
      return parts;
    };
    const std::vector<int> parts = parts_for(round);
    EXPECT_EQ(parts, parts_for(round));
    EXPECT_NE(parts, parts_for(round + 1));
    auto first = parts.begin();
    for (const int size : sizes) {
      const auto in = [&](int part) { return static_cast<double>(std::count(first, first + size, part)); };
      EXPECT_TRUE(in(0) >= 1 && in(1) == in(2) && in(3) == 0 && (in(1) >= 1) == (size >= 3));
      EXPECT_NEAR(in(1), size / 10.0, 0.71);
      first += size;
    }
  }
}

TEST(Split, FamiliesAndCopiesStayWholeInAboutATenth) {
  std::mt19937 random(2);
  for (int round = 0; round < 20; ++round) {
    Listing listing;
    for (int number = 0; number < 600; ++number) {
      const int family = static_cast<int>(random() % 200);
      ListedImage& image = listing.images.emplace_back(numbered(number, round % 2 == 0 ? family % 3 : number % 3));
      image.family = number % 7 == 0 ? kUnknown : family;
      if (number % 40 == 1) image.identity.pixels = random() % 600;
    }
    complete_split(listing, round);
    std::map<std::pair<bool, std::uint64_t>, std::set<std::optional<Part>>> parts;
    for (const ListedImage& image : listing.images) {
      parts[{true, image.identity.pixels}].insert(image.part);
      if (image.family != kUnknown) parts[{false, image.family}].insert(image.part);
    }
    EXPECT_TRUE(std::ranges::all_of(parts, [](const auto& each) { return each.second.size() == 1; }));
    EXPECT_NEAR(count_in(listing, Part::validation), 60, 15);
    EXPECT_NEAR(count_in(listing, Part::test), 60, 15);
  }
}

TEST(Split, TinyGroupsDoNotInflateTheHeldOutPartsAndARareOneIsTested) {
  Listing tiny;
  Listing rare;
  for (int number = 0; number < 120; ++number) {
    tiny.images.push_back(numbered(number, number / 60, number / 3));
    rare.images.push_back(numbered(number, 0, number < 3 ? 1 : 0));
  }
  complete_split(tiny, 0);
  EXPECT_EQ(std::pair(count_in(tiny, Part::validation), count_in(tiny, Part::test)), std::pair(12.0, 12.0));
  complete_split(rare, 0);
  EXPECT_EQ((std::set{rare.images[0].part, rare.images[1].part, rare.images[2].part}).size(), 3);
}

}  // namespace
}  // namespace infoflow

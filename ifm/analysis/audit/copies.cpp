#include "ifm/analysis/audit/copies.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <unordered_map>

#include "engine/ops.h"
#include "ifm/analysis/audit/likeness.h"
#include "ifm/data/files/parallel.h"

namespace infoflow::audit {
namespace {

// The sides of random planes on which a row lies (Charikar, 2002). Rows at a small angle differ in few bits.
constexpr int kWords = 16, kWordBits = 32;
using Signature = std::array<std::uint32_t, kWords>;

constexpr int kRowsAtOnce = 4096;
constexpr int kNeighbours = 6;  // that follow a row in the order of each word
constexpr int kCandidates = 2;  // that each row keeps
constexpr int kMostDifferingBits = 110;
// More pictures than this that are all alike are a kind of picture, such as a printed digit, and not copies of one.
constexpr int kMostNearCopies = 24;

using Pair = std::pair<int, int>;

class Ties {
 public:
  explicit Ties(std::size_t count) : leaders_(count) { std::iota(leaders_.begin(), leaders_.end(), 0); }

  int leader(int item) {
    for (; leaders_[item] != item; item = leaders_[item]) leaders_[item] = leaders_[leaders_[item]];
    return item;
  }
  void tie(int one, int other) {
    const std::array both{leader(one), leader(other)};
    leaders_[std::ranges::max(both)] = std::ranges::min(both);
  }

 private:
  std::vector<int> leaders_;
};

// The mean grey of each block, less the picture's.
FeatureTable outlines(const std::vector<Thumbnail>& thumbnails) {
  constexpr int kBlock = 4, kBlocks = Thumbnail::kSide / kBlock;
  FeatureTable table{.columns = kBlocks * kBlocks};
  for (const Thumbnail& thumbnail : thumbnails) {
    std::array<float, kBlocks * kBlocks> sums{};
    for (int y = 0; y < Thumbnail::kSide; ++y) {
      for (int x = 0; x < Thumbnail::kSide; ++x) sums[y / kBlock * kBlocks + x / kBlock] += thumbnail.at(y, x, 1);
    }
    const float mean = std::accumulate(sums.begin(), sums.end(), 0.0F) / sums.size();
    for (const float sum : sums) table.values.push_back(sum - mean);
  }
  return table;
}

std::vector<Signature> signatures_of(const FeatureTable& table, const std::vector<int>& rows, Device device) {
  std::vector<float> centre(table.columns);
  for (const int row : rows) {
    for (int column = 0; column < table.columns; ++column) centre[column] += table.row(row)[column] / rows.size();
  }
  const Tensor planes = random_normal({.device = device}, {kWords * kWordBits, table.columns});
  std::vector<Signature> signatures(rows.size());
  for (int first = 0; first < std::ssize(rows); first += kRowsAtOnce) {
    const int count = std::min(kRowsAtOnce, static_cast<int>(rows.size()) - first);
    std::vector<float> centred;
    for (const int row : std::span(rows).subspan(first, count)) {
      std::ranges::transform(table.row(row), centre, std::back_inserter(centred), std::minus());
    }
    const std::vector<float> sides = linear(Tensor::from(centred, {count, table.columns}, device), planes).to_floats();
    for (std::size_t bit = 0; bit < sides.size(); ++bit) {
      std::uint32_t& word = signatures[first + bit / (kWords * kWordBits)][bit / kWordBits % kWords];
      word = word << 1U | (sides[bit] > 0 ? 1U : 0U);
    }
  }
  return signatures;
}

int differing_bits(const Signature& one, const Signature& other) {
  return std::inner_product(one.begin(), one.end(), other.begin(), 0, std::plus(),
                            [](std::uint32_t a, std::uint32_t b) { return std::popcount(a ^ b); });
}

// Sorts the rows by each word in turn, and compares only those that end up close together.
void add_candidates(const FeatureTable& table, const std::vector<int>& rows, Device device, std::vector<Pair>& pairs) {
  const std::vector<Signature> signatures = signatures_of(table, rows, device);
  const int count = static_cast<int>(rows.size());
  std::vector<std::vector<Pair>> nearest(count);  // the differing bits, and the other row
  const auto offer = [&](int row, const Pair& candidate) {
    std::vector<Pair>& kept = nearest[row];
    if (std::ranges::count(kept, candidate) > 0) return;
    kept.insert(std::ranges::upper_bound(kept, candidate), candidate);
    if (kept.size() > kCandidates) kept.pop_back();
  };
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int word = 0; word < kWords; ++word) {
    std::ranges::stable_sort(order, {}, [&](int row) { return signatures[row][word]; });
    for (int place = 0; place < count; ++place) {
      for (int later = place + 1; later < std::min(count, place + 1 + kNeighbours); ++later) {
        const int bits = differing_bits(signatures[order[place]], signatures[order[later]]);
        if (bits > kMostDifferingBits) continue;
        offer(order[place], {bits, order[later]});
        offer(order[later], {bits, order[place]});
      }
    }
  }
  for (int row = 0; row < count; ++row) {
    for (const Pair& candidate : nearest[row]) pairs.emplace_back(std::minmax(rows[row], rows[candidate.second]));
  }
}

// The outline finds what was compressed, scaled or toned, and the features find what was cropped or mirrored.
std::vector<Pair> near_pairs(const std::vector<int>& pictures, const std::vector<Thumbnail>& thumbnails,
                             const FeatureTable& features, Device device) {
  std::vector<Pair> pairs;
  add_candidates(outlines(thumbnails), pictures, device, pairs);
  add_candidates(features, pictures, device, pairs);
  std::ranges::sort(pairs);
  pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
  failures_in_parallel(static_cast<int>(pairs.size()), [&](int index) {
    Pair& pair = pairs[index];
    if (!are_near_copies(thumbnails[pair.first], thumbnails[pair.second])) pair.second = pair.first;
  });
  std::erase_if(pairs, [](const Pair& pair) { return pair.first == pair.second; });

  Ties chains(thumbnails.size());
  for (const auto& [one, other] : pairs) chains.tie(one, other);
  std::vector<int> sizes(thumbnails.size());
  for (const int picture : pictures) ++sizes[chains.leader(picture)];
  std::erase_if(pairs, [&](const Pair& pair) { return sizes[chains.leader(pair.first)] > kMostNearCopies; });
  return pairs;
}

CopySet describe(const std::vector<int>& members, const std::vector<Item>& items) {
  const auto differ = [&](auto Item::*field) {
    return std::ranges::any_of(members, [&](int item) { return items[item].*field != items[members[0]].*field; });
  };
  return {.items = members,
          .is_exact = !differ(&Item::pixels),
          .crosses_parts = differ(&Item::part),
          .differs_in_label = differ(&Item::label)};
}

}  // namespace

std::vector<CopySet> find_copies(const std::vector<Item>& items, const std::vector<Thumbnail>& thumbnails,
                                 const FeatureTable& features, Device device) {
  Ties ties(items.size());
  std::unordered_map<std::uint64_t, int> firsts;
  std::vector<int> pictures;  // one item for each
  for (int item = 0; item < std::ssize(items); ++item) {
    const auto [first, is_new] = firsts.try_emplace(items[item].pixels, item);
    if (is_new) pictures.push_back(item);
    ties.tie(item, first->second);
  }
  for (const auto& [one, other] : near_pairs(pictures, thumbnails, features, device)) ties.tie(one, other);

  std::map<int, std::vector<int>> members;
  for (int item = 0; item < std::ssize(items); ++item) {
    const int leader = ties.leader(item);
    if (leader != item) members.try_emplace(leader, 1, leader).first->second.push_back(item);
  }
  std::vector<CopySet> copies;
  copies.reserve(members.size());
  for (const auto& entry : members) copies.push_back(describe(entry.second, items));
  std::ranges::stable_sort(copies, std::greater(),
                           [](const CopySet& set) { return std::pair(set.differs_in_label, set.crosses_parts); });
  return copies;
}

std::vector<int> units_of(const std::vector<Item>& items, const std::vector<CopySet>& copies) {
  Ties ties(items.size());
  for (const CopySet& set : copies) {
    for (const int item : set.items) ties.tie(item, set.items[0]);
  }
  std::unordered_map<int, int> firsts;
  for (int item = 0; item < std::ssize(items); ++item) {
    if (items[item].family != kUnknown) ties.tie(item, firsts.try_emplace(items[item].family, item).first->second);
  }
  std::vector<int> units(items.size());
  for (int item = 0; item < std::ssize(items); ++item) units[item] = ties.leader(item);
  return units;
}

}  // namespace infoflow::audit

#include "engine/planning.h"

#include <algorithm>
#include <numeric>

namespace infoflow {
namespace {

struct Access {
  std::uintptr_t begin, end;
  bool written;
};

bool conflict(const std::vector<Access>& first, const std::vector<Access>& second) {
  return std::ranges::any_of(first, [&](const Access& a) {
    return std::ranges::any_of(
        second, [&](const Access& b) { return (a.written || b.written) && a.begin < b.end && b.begin < a.end; });
  });
}

std::vector<std::vector<int>> launches_using_each_temporary(const Recording& recording) {
  std::vector<std::vector<int>> uses(recording.temporaries.size());
  for (int index = 0; index < std::ssize(recording.launches); ++index) {
    recording.launches[index]->for_each_view([&](const kernels::View& view, bool /*written*/) {
      if (const int temporary = Recording::resolve(view.data).temporary; temporary >= 0) {
        uses[temporary].push_back(index);
      }
    });
  }
  return uses;
}

}  // namespace

LaunchOrder LaunchOrder::sequential(int launches) {
  LaunchOrder order;
  for (int index = 0; index < launches; ++index) {
    order.waits_for_.push_back(index == 0 ? std::vector<int>{} : std::vector{index - 1});
  }
  return order;
}

LaunchOrder LaunchOrder::by_data(const Recording& recording) {
  LaunchOrder order;
  std::vector<std::vector<Access>> accesses;
  for (int index = 0; index < std::ssize(recording.launches); ++index) {
    std::vector<Access>& own = accesses.emplace_back();
    recording.launches[index]->for_each_view([&](const kernels::View& view, bool written) {
      const auto begin = reinterpret_cast<std::uintptr_t>(view.data);
      own.push_back({.begin = begin, .end = begin + view.bytes(), .written = written});
    });
    std::vector<int>& waits_for = order.waits_for_.emplace_back();
    std::vector<bool> ancestors(index);
    for (int earlier = index - 1; earlier >= 0; --earlier) {
      if (!ancestors[earlier] && conflict(accesses[earlier], own)) {
        waits_for.push_back(earlier);
        ancestors[earlier] = true;
      }
      if (!ancestors[earlier]) continue;
      for (const int parent : order.waits_for_[earlier]) ancestors[parent] = true;
    }
    order.ancestors_.push_back(std::move(ancestors));
  }
  return order;
}

MemoryPlan::MemoryPlan(const Recording& recording, const LaunchOrder& order) : offsets(recording.temporaries.size()) {
  const std::vector<std::vector<int>> uses = launches_using_each_temporary(recording);
  const auto size = [&](int temporary) {
    return (recording.temporaries[temporary].bytes + kStorageAlignment - 1) / kStorageAlignment * kStorageAlignment;
  };
  const auto ends_before = [&](int first, int second) {
    return recording.temporaries[first].storage.expired() && std::ranges::all_of(uses[first], [&](int last_use) {
             return std::ranges::all_of(uses[second], [&](int use) { return order.precedes(last_use, use); });
           });
  };
  std::vector<int> largest_first(offsets.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::ranges::stable_sort(largest_first, std::greater{}, size);

  std::vector<int> placed;  // by offset
  for (const int temporary : largest_first) {
    std::size_t& offset = offsets[temporary];
    for (const int other : placed) {
      if (offsets[other] >= offset + size(temporary)) break;
      const std::size_t end = offsets[other] + size(other);
      if (end > offset && !ends_before(other, temporary) && !ends_before(temporary, other)) offset = end;
    }
    placed.insert(std::ranges::upper_bound(placed, offset, {}, [&](int other) { return offsets[other]; }), temporary);
    bytes = std::max(bytes, offset + size(temporary));
  }
}

void MemoryPlan::bind(Recording& recording) const {
  if (bytes == 0) return;
  const std::shared_ptr<Storage> arena = Storage::allocate(recording.device, bytes);
  recording.keep(arena);
  for (const auto& launch : recording.launches) {
    launch->for_each_view([&](kernels::View& view, bool /*written*/) {
      const auto [temporary, offset] = Recording::resolve(view.data);
      if (temporary >= 0) view.data = arena->data + offsets[temporary] + offset;
    });
  }
  for (std::size_t index = 0; index < offsets.size(); ++index) {
    if (const auto result = recording.temporaries[index].storage.lock()) {
      *result = {arena->data + offsets[index], arena->owner};
    }
  }
}

}  // namespace infoflow

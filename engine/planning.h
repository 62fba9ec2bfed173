// Which launches of a recording must wait for which, and which temporaries may share memory.
#pragma once

#include <vector>

#include "engine/recording.h"

namespace infoflow {

class LaunchOrder {
 public:
  // Each launch after the one before it.
  static LaunchOrder sequential(int launches);
  // Each launch after those that write what it touches, or read what it writes.
  static LaunchOrder by_data(const Recording& recording);

  // Without those that follow from the others.
  const std::vector<int>& waits_for(int launch) const { return waits_for_[launch]; }
  bool precedes(int earlier, int later) const {
    return earlier < later && (ancestors_.empty() || ancestors_[later][earlier]);
  }

 private:
  std::vector<std::vector<int>> waits_for_;
  std::vector<std::vector<bool>> ancestors_;  // empty if sequential
};

struct MemoryPlan {
  std::vector<std::size_t> offsets;  // of each temporary in one arena
  std::size_t bytes = 0;

  // Two temporaries overlap only if every use of one precedes every use of the other. One that is still held by a
  // tensor is a result, and lives to the end.
  MemoryPlan(const Recording& recording, const LaunchOrder& order);
  // Allocates the arena, and points the launches and the results into it.
  void bind(Recording& recording) const;
};

}  // namespace infoflow

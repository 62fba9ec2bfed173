// One field of many records.
#pragma once

#include <algorithm>
#include <vector>

namespace infoflow {

template <class Record>
std::vector<int> column_of(const std::vector<Record>& records, int Record::*field) {
  std::vector<int> values(records.size());
  std::ranges::transform(records, values.begin(), field);
  return values;
}

}  // namespace infoflow

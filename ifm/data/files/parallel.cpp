#include "ifm/data/files/parallel.h"

#include <algorithm>
#include <map>

namespace infoflow {

std::vector<std::string> failures_in_parallel(int count, const std::function<void(int)>& body) {
  std::map<int, std::string> failures;
#pragma omp parallel for schedule(dynamic, std::clamp(count / 256, 1, 16))
  for (int index = 0; index < count; ++index) {
    try {
      body(index);
    } catch (const std::exception& error) {
#pragma omp critical
      failures[index] = error.what();
    }
  }
  std::vector<std::string> messages;
  messages.reserve(failures.size());
  for (auto& [index, message] : failures) messages.push_back(std::move(message));
  return messages;
}

}  // namespace infoflow

// Work on many files, of which some may fail.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace infoflow {

// Calls `body` for each index on all threads. Returns the message of each call that threw, in order.
std::vector<std::string> failures_in_parallel(int count, const std::function<void(int)>& body);

}  // namespace infoflow

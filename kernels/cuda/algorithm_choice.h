// Which of cuDNN's algorithms to take. None of it needs a GPU.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

namespace infoflow::kernels::cuda {

// `workspaces` has the bytes that each algorithm needs, the fastest first. Returns the first with a modest need, or
// else the smallest, if the device can hold that. The free memory plays no part: it varies, and would change the bits.
inline std::optional<std::size_t> choose_algorithm(std::span<const std::size_t> workspaces, std::size_t device_bytes) {
  const std::size_t modest = std::min(std::size_t{1} << 30, device_bytes);
  auto chosen = std::ranges::find_if(workspaces, [&](std::size_t bytes) { return bytes <= modest; });
  if (chosen == workspaces.end()) chosen = std::ranges::min_element(workspaces);
  if (chosen == workspaces.end() || *chosen > device_bytes) return std::nullopt;
  return chosen - workspaces.begin();
}

}  // namespace infoflow::kernels::cuda

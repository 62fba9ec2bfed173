#include "engine/recording.h"

#include "engine/error.h"

namespace infoflow {
namespace {

// No process has addresses this high, so a placeholder that is used by mistake faults at once.
constexpr std::uintptr_t kPlaceholderBit = std::uintptr_t{1} << 62;
constexpr int kOffsetBits = 36;

thread_local Recording* active = nullptr;

}  // namespace

Recording::Recording(Device target) : device(target) {
  require(active == nullptr, "a step cannot be recorded inside another");
  active = this;
}

Recording::~Recording() { active = nullptr; }

Recording* Recording::current() { return active; }

Recording::Placeholder Recording::resolve(const void* address) {
  const auto bits = reinterpret_cast<std::uintptr_t>(address);
  if ((bits & kPlaceholderBit) == 0) return {.temporary = -1, .offset = 0};
  return {.temporary = static_cast<int>((bits ^ kPlaceholderBit) >> kOffsetBits),
          .offset = bits & ((std::uintptr_t{1} << kOffsetBits) - 1)};
}

std::shared_ptr<Storage> Recording::temporary(std::size_t bytes) {
  auto storage = std::make_shared<Storage>();
  storage->data = same_bits<std::byte*>(kPlaceholderBit | temporaries.size() << kOffsetBits);
  temporaries.push_back({bytes, storage});
  return storage;
}

}  // namespace infoflow

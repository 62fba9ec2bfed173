#include "ifm/analysis/feature_cache.h"

#include <fcntl.h>
#include <xxhash.h>

#include <fmt/ranges.h>

#include "ifm/cache_folder.h"

namespace infoflow {
namespace {

// Raise it when a model's arithmetic changes.
constexpr int kVersion = 1;

// Before each image's values.
struct RecordHead {
  std::uint64_t pixels = 0, checksum = 0;
};

template <class Value>
std::span<std::uint8_t> bytes_of(std::span<Value> values) {
  return {reinterpret_cast<std::uint8_t*>(values.data()), values.size_bytes()};
}

std::uint64_t hash_of(std::span<const float> values, std::uint64_t seed) {
  return XXH3_64bits_withSeed(values.data(), values.size_bytes(), seed);
}

Path file_in(const Path& chosen_folder, std::uint64_t key, int columns) {
  const Path folder = cache_folder(chosen_folder);
  create_folder(folder);
  return folder / fmt::format("{:016x}-{}.v{}.features", key, columns, kVersion);
}

}  // namespace

std::uint64_t backbone_key(const Network& network, const Settings& settings, const Preprocessing& input) {
  const Target& target = network.target();
  std::string facts =
      fmt::format("{} {} {} {} {} {} {}", target.device.is_cuda(), static_cast<int>(kernels::cpu::active_isa()),
                  target.precision(), input.size, input.resize, input.mean, input.deviation);
  for (const AnySetting* setting : kModelSettings.settings) {
    if (setting != &kInit && setting != &kFreeze) facts += ' ' + settings.text(*setting);
  }
  std::uint64_t key = XXH3_64bits(facts.data(), facts.size());
  for (const NamedTensor& named : network.model().tensors()) {
    if (!named.name.starts_with(network.model().head_name() + '.')) key = hash_of(named.tensor->to_floats(), key);
  }
  return key;
}

// Features tell much of an image, which may be private.
FeatureCache::FeatureCache(const Path& chosen_folder, std::uint64_t key, int columns)
    : columns_(columns),
      path_(file_in(chosen_folder, key, columns)),
      file_(path_, O_RDWR | O_CREAT, S_IRUSR | S_IWUSR) {
  const std::uint64_t size = std::filesystem::file_size(path_);
  for (std::uint64_t offset = 0; offset + record_bytes() <= size; offset += record_bytes()) {
    RecordHead head;
    file_.read_at(offset, bytes_of(std::span(&head, 1)));
    offsets_[head.pixels] = offset;  // a later record replaces a damaged one
  }
}

std::uint64_t FeatureCache::record_bytes() const { return sizeof(RecordHead) + sizeof(float) * columns_; }

bool FeatureCache::read(std::uint64_t pixels, std::span<float> values) const {
  const auto found = offsets_.find(pixels);
  if (found == offsets_.end()) return false;
  RecordHead head;
  file_.read_at(found->second, bytes_of(std::span(&head, 1)));
  file_.read_at(found->second + sizeof(head), bytes_of(values));
  return head.checksum == hash_of(values, pixels);
}

void FeatureCache::add(const std::vector<std::uint64_t>& pixels, std::span<const float> values) const {
  std::vector<std::uint8_t> records(pixels.size() * record_bytes());
  for (std::size_t image = 0; image < pixels.size(); ++image) {
    const std::span<const float> row = values.subspan(image * columns_, columns_);
    const RecordHead head{.pixels = pixels[image], .checksum = hash_of(row, pixels[image])};
    memcpy(&records[image * record_bytes()], &head, sizeof(head));
    memcpy(&records[image * record_bytes() + sizeof(head)], row.data(), row.size_bytes());
  }
  FileLock lock(path_);
  lock.lock();
  // Over whatever part of a record a killed process has left.
  file_.write_at(std::filesystem::file_size(path_) / record_bytes() * record_bytes(), records);
}

}  // namespace infoflow

#include "ifm/data/image_cache.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "engine/checksum.h"
#include "engine/error.h"
#include "ifm/data/image.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;

constexpr int kVersion = 1;  // of the file, and of the decoding that fills it

// One for each image, after all of the pixels.
struct Entry {
  std::uint64_t stamp, checksum;
};

std::span<std::uint8_t> bytes_of(std::vector<Entry>& entries) {
  return {reinterpret_cast<std::uint8_t*>(entries.data()), entries.size() * sizeof(Entry)};
}

// A tool can restore the time of modification, but not that of the status change.
std::uint64_t stamp_of(const Path& path) {
  const struct stat status = status_of(path);
  return std::hash<std::string>{}(fmt::format("{} {} {}.{} {}.{}", path.string(), status.st_size, status.st_mtim.tv_sec,
                                              status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec));
}

Path cache_folder(const Path& chosen) {
  if (!chosen.empty()) return chosen;
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache != 0) {
    return Path(cache) / "infoflow";
  }
  const char* home = std::getenv("HOME");
  require(home != nullptr, "HOME is not set, so name a folder for the decoded images with --cache");
  return Path(home) / ".cache/infoflow";
}

// Empty if the file is absent or cannot be a cache.
std::vector<Entry> read_entries(const Path& path, std::uint64_t record_bytes) {
  const std::uint64_t size = fs::exists(path) ? fs::file_size(path) : 0;
  if (size == 0 || size % (record_bytes + sizeof(Entry)) != 0) return {};
  std::vector<Entry> entries(size / (record_bytes + sizeof(Entry)));
  FileHandle(path, O_RDONLY).read_at(entries.size() * record_bytes, bytes_of(entries));
  return entries;
}

void require_all_read(const std::vector<std::string>& failures) {
  constexpr std::size_t kMostNamed = 5;
  if (failures.empty()) return;
  std::string message = failures[0];
  for (std::size_t index = 1; index < std::min(failures.size(), kMostNamed); ++index) message += "; " + failures[index];
  fail("{}{}", message, failures.size() > kMostNamed ? fmt::format("; and {} more", failures.size() - kMostNamed) : "");
}

}  // namespace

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

ImageCache::ImageCache(const Request& request, int count, const std::function<Path(int)>& path_of)
    : record_bytes_(std::uint64_t{3} * request.side * request.side) {
  std::vector<Entry> entries(count);
  require_all_read(failures_in_parallel(count, [&](int image) { entries[image].stamp = stamp_of(path_of(image)); }));

  const Path folder = cache_folder(request.folder);
  create_folder(folder);
  const Path path =
      folder / fmt::format("{:016x}-{}.v{}.images", std::hash<std::string>{}(request.name), request.side, kVersion);
  // Ranks and the jobs of an array wait for the one that decodes.
  const FileHandle lock(path.string() + ".lock", O_WRONLY | O_CREAT);
  flock(lock.descriptor(), LOCK_EX);
  const std::vector<Entry> stored = read_entries(path, record_bytes_);
  if (!stored.empty()) file_ = std::make_unique<FileHandle>(path, O_RDONLY);
  if (std::ranges::equal(entries, stored, {}, &Entry::stamp, &Entry::stamp)) {
    entries = stored;
  } else {
    std::unordered_map<std::uint64_t, int> kept;
    for (const Entry& entry : stored) kept.emplace(entry.stamp, &entry - stored.data());
    const std::uint64_t needed = count * (record_bytes_ + sizeof(Entry));
    require(needed <= fs::space(folder).available,
            "the decoded images need {} MB, and {} has {} MB: choose another --cache", needed / 1'000'000,
            folder.string(), fs::space(folder).available / 1'000'000);
    request.say(fmt::format(
        "Decoding {} images into {}",
        std::ranges::count_if(entries, [&](const Entry& each) { return !kept.contains(each.stamp); }), path.string()));
    replace_file(path, [&](const Path& partial) {
      const FileHandle file(partial, O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);  // the images may be private
      require_all_read(failures_in_parallel(count, [&](int image) {
        Image square;
        if (const auto found = kept.find(entries[image].stamp); found != kept.end()) {
          square.pixels.resize(record_bytes_);
          read(found->second, square.pixels);
          entries[image] = stored[found->second];
        } else {
          std::uint32_t checksum = 0;
          square = read_square(path_of(image), request.side, &checksum);
          entries[image].checksum = checksum;
        }
        file.write_at(image * record_bytes_, square.pixels);
      }));
      file.write_at(count * record_bytes_, bytes_of(entries));
    });
    file_ = std::make_unique<FileHandle>(path, O_RDONLY);
  }
  for (const Entry& entry : entries) checksum_ = checksum_of(std::array{entry.checksum}, checksum_);
}

}  // namespace infoflow

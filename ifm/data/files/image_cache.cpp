#include "ifm/data/files/image_cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <unordered_map>

#include "engine/checksum.h"
#include "engine/error.h"
#include "ifm/cache_folder.h"
#include "ifm/data/files/hash.h"
#include "ifm/data/files/names.h"
#include "ifm/data/files/parallel.h"
#include "ifm/data/image.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;

constexpr int kVersion = 2;  // of the file, and of the decoding that fills it

template <class Value>
std::span<std::uint8_t> bytes_of(std::vector<Value>& values) {
  return {reinterpret_cast<std::uint8_t*>(values.data()), values.size() * sizeof(Value)};
}

// A tool can restore the time of modification, but not that of the status change. Zero if there is no file.
std::uint64_t stamp_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return 0;
  return hash_of(std::array<std::int64_t, 5>{status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                                             status.st_ctim.tv_sec, status.st_ctim.tv_nsec},
                 hash_of(path));
}

Path cache_path(const ImageSetRequest& request, const Preprocessing& input) {
  const std::string key =
      fmt::format("{} {} {} {} {}", fs::canonical(request.source).native(), static_cast<int>(input.fit),
                  input.deep_black, input.deep_white, input.background);
  return cache_folder(request.cache) / fmt::format("{:016x}-{}.v{}.images", hash_of(key), input.resize, kVersion);
}

// One in fifty. A small set may lose two, but not a quarter.
std::size_t most_broken(std::size_t files) { return std::max(files / 50, std::min<std::size_t>(2, files / 5)); }

}  // namespace

std::uint64_t ImageCache::Entry::hash() const {
  return hash_of(std::array{stamp, checksum, identity.file, identity.pixels});
}

ImageCache::ImageCache(const Listing& listing, const Preprocessing& input, const ImageSetRequest& request)
    : root_(listing.root),
      path_(cache_path(request, input)),
      failures_(listing.images.size()),
      input_(input),
      record_bytes_(std::uint64_t{3} * input.resize * input.resize) {
  for (const ListedImage& image : listing.images) names_.push_back(image.name);
  const int count = static_cast<int>(names_.size());
  std::vector<std::uint64_t> stamps(count);
  failures_in_parallel(count, [&](int record) {
    stamps[record] = stamp_of(names_[record].starts_with('/') ? names_[record] : root_.native() + '/' + names_[record]);
    if (stamps[record] == 0) failures_[record] = std::generic_category().message(errno);
  });
  require_few_failures();

  create_folder(path_.parent_path());
  // Ranks and the jobs of an array wait for the one that decodes.
  FileLock lock(path_.string() + ".lock");
  lock.lock();
  if (fs::exists(path_)) file_ = std::make_unique<FileHandle>(path_, O_RDWR);
  entries_ = stored_entries();
  bool is_current = std::ssize(entries_) == count;
  for (int record = 0; is_current && record < count; ++record) {
    // A file that was broken is tried again, which also gives the reason.
    is_current = entries_[record].stamp == stamps[record] ||
                 (entries_[record].stamp == 0 && decode(record, stamps[record]).empty());
  }
  if (!is_current) rebuild(stamps, request);
  require_few_failures();
}

std::vector<ImageCache::Entry> ImageCache::stored_entries() const {
  const std::uint64_t size = file_ ? fs::file_size(path_) : 0;
  if (size == 0 || size % (record_bytes_ + sizeof(Entry)) != 0) return {};
  std::vector<Entry> entries(size / (record_bytes_ + sizeof(Entry)));
  file_->read_at(entries.size() * record_bytes_, bytes_of(entries));
  std::ranges::replace_if(
      entries, [](const Entry& entry) { return entry.seal != entry.hash(); }, Entry{});
  return entries;
}

std::vector<std::uint8_t> ImageCache::decode(int record, std::uint64_t stamp) {
  try {
    const std::string bytes = read_image_file(path_of(record));
    Image square = decode_square(bytes, input_);
    Entry& entry = entries_[record];
    entry = {.stamp = stamp,
             .checksum = checksum_of(bytes),
             .identity = {.file = hash_of(bytes), .pixels = hash_of(square.pixels)}};
    entry.seal = entry.hash();
    return std::move(square.pixels);
  } catch (const std::runtime_error& error) {
    failures_[record] = error.what();
    return {};
  }
}

void ImageCache::rebuild(const std::vector<std::uint64_t>& stamps, const ImageSetRequest& request) {
  const std::vector<Entry> stored = stored_entries();
  std::unordered_map<std::uint64_t, std::size_t> kept;
  for (std::size_t record = 0; record < stored.size(); ++record) kept.emplace(stored[record].stamp, record);
  const std::uint64_t needed = stamps.size() * (record_bytes_ + sizeof(Entry));
  const std::uint64_t available = fs::space(path_.parent_path()).available;
  require(needed <= available, "the decoded images need {} MB, and {} has {} MB: choose another --cache",
          needed / 1'000'000, path_.parent_path().string(), available / 1'000'000);
  const auto fresh = std::ranges::count_if(stamps, [&](std::uint64_t stamp) { return !kept.contains(stamp); });
  request.say(fmt::format("Decoding {} into {}", counted(fresh, "image"), path_.string()));

  // Another process may be reading the old file. The new one is not flushed, since its hashes tell what a crash lost.
  const Path partial = path_.string().append(kPartialSuffix);
  auto file = std::make_unique<FileHandle>(partial, O_RDWR | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);  // may be private
  const std::shared_ptr<void> cleanup(nullptr, [&](void*) { unlink(partial.c_str()); });
  entries_.assign(stamps.size(), {});
  std::atomic<std::size_t> broken = 0;
  const std::vector<std::string> errors = failures_in_parallel(static_cast<int>(stamps.size()), [&](int record) {
    if (!failures_[record].empty() || broken > most_broken(stamps.size())) return;
    std::vector<std::uint8_t> pixels;
    if (const auto found = kept.find(stamps[record]); found != kept.end()) {
      pixels.resize(record_bytes_);
      file_->read_at(found->second * record_bytes_, pixels);
      entries_[record] = stored[found->second];
    }
    if (pixels.empty() || hash_of(pixels) != identity(record).pixels) pixels = decode(record, stamps[record]);
    if (pixels.empty()) ++broken;
    file->write_at(record * record_bytes_, pixels);
  });
  if (!errors.empty()) fail("{}", errors[0]);
  require_few_failures();
  file->write_at(stamps.size() * record_bytes_, bytes_of(entries_));
  fs::rename(partial, path_);
  file_ = std::move(file);
}

void ImageCache::require_few_failures() const {
  std::vector<std::string> messages;
  for (int record = 0; record < std::ssize(failures_); ++record) {
    if (!failures_[record].empty())
      messages.push_back(fmt::format("{} ({})", path_of(record).string(), failures_[record]));
  }
  require(messages.size() <= most_broken(names_.size()),
          "too many of the {} files cannot be read to leave them out: {}", names_.size(), some_of(messages, 5));
}

void ImageCache::read(int record, std::span<std::uint8_t> pixels) const {
  const std::uint64_t offset = record * record_bytes_;
  const ssize_t count = pread(file_->descriptor(), pixels.data(), pixels.size(), static_cast<off_t>(offset));
  if (count == std::ssize(pixels) && hash_of(pixels) == identity(record).pixels) return;
  const Image square = read_square(path_of(record), input_);
  require(hash_of(square.pixels) == identity(record).pixels,
          "the cache {} is damaged, and {} no longer gives the same pixels: delete the cache, and start again",
          path_.string(), path_of(record).string());
  std::ranges::copy(square.pixels, pixels.begin());
  file_->write_at(offset, pixels);
}

}  // namespace infoflow

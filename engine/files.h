// Whole files, with errors that name the file and the cause.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace infoflow {

using Path = std::filesystem::path;

// Ends the name of a file that is still being written.
inline constexpr std::string_view kPartialSuffix = ".partial";

struct stat status_of(const Path& path);
// With its parents. Returns false if it was there.
bool create_folder(const Path& folder);

std::string read_file(const Path& path);
// After a crash or a full disk, the path holds either all of the new content or all of the old.
void write_file(const Path& path, std::string_view content);
// The same, for content that `write` puts into the file that it is given.
void replace_file(const Path& path, const std::function<void(const Path& partial)>& write);
void append_to_file(const Path& path, std::string_view content);
// Returns when the file, or the folder's list of names, is on the disk.
void flush_to_disk(const Path& path);

// An open file that is closed with its owner.
class FileHandle {
 public:
  FileHandle(const Path& path, int flags, mode_t mode = 0666);
  ~FileHandle();
  FileHandle(const FileHandle&) = delete;
  FileHandle& operator=(const FileHandle&) = delete;

  int descriptor() const { return descriptor_; }
  // Any thread may call these.
  void read_at(std::uint64_t offset, std::span<std::uint8_t> to) const;
  void write_at(std::uint64_t offset, std::span<const std::uint8_t> from) const;

 private:
  Path path_;
  int descriptor_;
};

// Keeps other processes out, also those of other NFS clients, until its owner is destroyed or its process ends.
// On a file system that has no locks, every attempt succeeds.
class FileLock {
 public:
  // Creates the file if it is absent. It must stay in place, or a later process would lock another file.
  explicit FileLock(const Path& file);

  // Returns false if another holds the lock.
  bool try_lock();
  void lock();

 private:
  FileHandle file_;
};

}  // namespace infoflow

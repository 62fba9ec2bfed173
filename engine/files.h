// Whole files, with errors that name the file and the cause.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace infoflow {

using Path = std::filesystem::path;

// Ends the name of a file that is still being written.
inline constexpr std::string_view kPartialSuffix = ".partial";

std::string read_file(const Path& path);
// After a crash or a full disk, the path holds either all of the new content or all of the old.
void write_file(const Path& path, std::string_view content);
void append_to_file(const Path& path, std::string_view content);
// Returns when the file, or the folder's list of names, is on the disk.
void flush_to_disk(const Path& path);

// An open file that is closed with its owner.
class FileHandle {
 public:
  FileHandle(const Path& path, int flags);
  ~FileHandle();
  FileHandle(const FileHandle&) = delete;
  FileHandle& operator=(const FileHandle&) = delete;

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

}  // namespace infoflow

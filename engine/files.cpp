#include "engine/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "engine/error.h"
#include "engine/pages.h"

namespace infoflow {
namespace {

void check(bool succeeded, const char* action, const Path& path) {
  if (!succeeded) fail("cannot {} {}: {}", action, path.string(), std::string(std::strerror(errno)));
}

void write_all(const Path& path, int flags, std::string_view content) {
  const FileHandle file(path, O_WRONLY | O_CREAT | flags);
  while (!content.empty()) {
    const ssize_t written = write(file.descriptor(), content.data(), content.size());
    check(written > 0, "write", path);
    content.remove_prefix(written);
  }
}

}  // namespace

FileHandle::FileHandle(const Path& path, int flags, mode_t mode)
    : path_(path), descriptor_(open(path.c_str(), flags | O_CLOEXEC, mode)) {
  check(descriptor_ >= 0, (flags & O_WRONLY) != 0 ? "write" : "open", path);
}

FileHandle::~FileHandle() { close(descriptor_); }

void FileHandle::read_at(std::uint64_t offset, std::span<std::uint8_t> to) const {
  while (!to.empty()) {
    const ssize_t count = pread(descriptor_, to.data(), to.size(), static_cast<off_t>(offset));
    check(count >= 0, "read", path_);
    require(count > 0, "{} is cut short", path_.string());
    to = to.subspan(count);
    offset += count;
  }
}

void FileHandle::write_at(std::uint64_t offset, std::span<const std::uint8_t> from) const {
  while (!from.empty()) {
    const ssize_t count = pwrite(descriptor_, from.data(), from.size(), static_cast<off_t>(offset));
    check(count > 0, "write", path_);
    from = from.subspan(count);
    offset += count;
  }
}

// NFS passes an exclusive lock to its server only for a regular file that is open for writing.
FileLock::FileLock(const Path& file) : file_(file, O_WRONLY | O_CREAT) {}

bool FileLock::try_lock() { return flock(file_.descriptor(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

void FileLock::lock() {
  while (flock(file_.descriptor(), LOCK_EX) != 0 && errno == EINTR) {
  }
}

struct stat status_of(const Path& path) {
  struct stat status {};
  check(stat(path.c_str(), &status) == 0, "open", path);
  return status;
}

bool create_folder(const Path& folder) {
  std::error_code error;
  const bool created = std::filesystem::create_directories(folder, error);
  require(!error, "cannot create {}: {}", folder.string(), error.message());
  return created;
}

std::string read_file(const Path& path) {
  const FileHandle file(path, O_RDONLY);
  std::string content;
  reserve_pages(content, std::max<off_t>(0, status_of(path).st_size));
  std::array<char, 1 << 16> piece;
  while (const ssize_t count = read(file.descriptor(), piece.data(), piece.size())) {
    check(count > 0, "read", path);
    content.append(piece.data(), count);
  }
  return content;
}

void replace_file(const Path& path, const std::function<void(const Path& partial)>& write) {
  const Path partial = path.string().append(kPartialSuffix);
  try {
    write(partial);
    flush_to_disk(partial);
    check(rename(partial.c_str(), path.c_str()) == 0, "replace", path);
  } catch (...) {
    unlink(partial.c_str());
    throw;
  }
}

void write_file(const Path& path, std::string_view content) {
  replace_file(path, [&](const Path& partial) { write_all(partial, O_TRUNC, content); });
}

void append_to_file(const Path& path, std::string_view content) { write_all(path, O_APPEND, content); }

void flush_to_disk(const Path& path) { check(fsync(FileHandle(path, O_RDONLY).descriptor()) == 0, "write", path); }

}  // namespace infoflow

#include "engine/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "engine/error.h"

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

FileHandle::FileHandle(const Path& path, int flags) : descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
  check(descriptor_ >= 0, (flags & O_WRONLY) != 0 ? "write" : "open", path);
}

FileHandle::~FileHandle() { close(descriptor_); }

std::string read_file(const Path& path) {
  const FileHandle file(path, O_RDONLY);
  std::string content;
  std::array<char, 1 << 16> piece;
  while (const ssize_t count = read(file.descriptor(), piece.data(), piece.size())) {
    check(count > 0, "read", path);
    content.append(piece.data(), count);
  }
  return content;
}

void write_file(const Path& path, std::string_view content) {
  const Path partial = path.string().append(kPartialSuffix);
  try {
    write_all(partial, O_TRUNC, content);
    flush_to_disk(partial);
    check(rename(partial.c_str(), path.c_str()) == 0, "replace", path);
  } catch (const std::runtime_error&) {
    unlink(partial.c_str());
    throw;
  }
}

void append_to_file(const Path& path, std::string_view content) { write_all(path, O_APPEND, content); }

void flush_to_disk(const Path& path) { check(fsync(FileHandle(path, O_RDONLY).descriptor()) == 0, "write", path); }

}  // namespace infoflow

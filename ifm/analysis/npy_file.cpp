#include "ifm/analysis/npy_file.h"

#include <fcntl.h>

#include <algorithm>
#include <bit>

#include "engine/error.h"

namespace infoflow {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
// Always the same, so that it can be written last, once the rows are counted.
constexpr std::size_t kHeaderBytes = 128;

template <class Values>
std::span<const std::uint8_t> bytes_of(const Values& values) {
  return {reinterpret_cast<const std::uint8_t*>(values.data()), std::span(values).size_bytes()};
}

// Version 1.0, and then the length of the description in two bytes.
std::string header(std::size_t rows, int columns) {
  constexpr std::size_t kLength = kHeaderBytes - kMagic.size() - 4;
  const std::string description =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {})}}", rows, columns);
  return std::string(kMagic) + std::string{1, 0, kLength, 0} + fmt::format("{:{}}\n", description, kLength - 1);
}

bool is_replaceable(const Path& path) {
  if (!std::filesystem::exists(path)) return true;
  if (!std::filesystem::is_regular_file(path)) return false;
  std::vector<std::uint8_t> opening(std::min<std::size_t>(kMagic.size(), std::filesystem::file_size(path)));
  FileHandle(path, O_RDONLY).read_at(0, opening);
  return opening.empty() || std::ranges::equal(opening, bytes_of(kMagic));
}

}  // namespace

void write_npy_file(const Path& path, int columns, const std::function<void(const AddRow&)>& fill) {
  require(is_replaceable(path), "{} exists and is not a NumPy file: choose another name", path.string());
  replace_file(path, [&](const Path& partial) {
    const FileHandle file(partial, O_WRONLY | O_CREAT | O_TRUNC);
    std::size_t rows = 0;
    fill([&](std::span<const float> row) {
      require(std::ssize(row) == columns, "a table of {} columns cannot have a row of {}", columns, row.size());
      file.write_at(kHeaderBytes + rows * row.size_bytes(), bytes_of(row));
      ++rows;
    });
    file.write_at(0, bytes_of(header(rows, columns)));
  });
}

}  // namespace infoflow

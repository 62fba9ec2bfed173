// IDX: two zero bytes, a type, a rank, big-endian extents, and the data.
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>

#include "engine/error.h"
#include "ifm/data/composed/materials.h"

namespace infoflow {
namespace {

constexpr int kUnsignedBytes = 8;
constexpr int kMostExamples = 900'000;  // two files of them fit one tensor
constexpr int kUsualExamples = 70'000;  // memory for more is taken only as they are read

class IdxFile {
 public:
  IdxFile(const Path& folder, const std::string& stem, int rank)
      : path_(find(folder, stem, rank)), file_(gzopen(path_.c_str(), "rb"), gzclose) {
    require(file_ != nullptr, "cannot open {}", path_.string());
    gzbuffer(file_.get(), 1 << 18);
    require(read_number() == static_cast<std::uint32_t>(kUnsignedBytes << 8 | rank), "{} is not an IDX file of {}",
            path_.string(), rank == 1 ? "labels" : "images");
    for (int axis = 0; axis < rank; ++axis) {
      const std::uint32_t extent = read_number();
      const std::uint32_t most = axis == 0 ? kMostExamples : kShapeSide;
      require(extent >= 1 && extent <= most, "{} claims {} {}, and the limit is 1 to {}", path_.string(), extent,
              axis == 0 ? "examples" : "pixels a side", most);
      extents.push_back(static_cast<int>(extent));
    }
  }

  const Path& path() const { return path_; }

  void read(std::uint8_t* to, int count) {
    const bool complete = gzread(file_.get(), to, count) == count;
    require(complete, "{} is cut short or damaged", path_.string());
  }
  // Reading past the end also makes zlib check its CRC.
  void finish() {
    const bool has_more = gzgetc(file_.get()) >= 0;
    int error = Z_OK;
    gzerror(file_.get(), &error);
    require(error == Z_OK, "{} is cut short or damaged", path_.string());
    require(!has_more, "{} is longer than its header says", path_.string());
  }

  std::vector<int> extents;

 private:
  // Some archivers turn the name's last dash into a dot. zlib reads a file whether it is gzipped or not.
  static Path find(const Path& folder, const std::string& stem, int rank) {
    require(std::filesystem::is_directory(folder), "{} is not a folder", folder.string());
    for (const char separator : {'-', '.'}) {
      for (const char* suffix : {"", ".gz"}) {
        Path path = folder / fmt::format("{}{}idx{}-ubyte{}", stem, separator, rank, suffix);
        if (std::filesystem::is_regular_file(path)) return path;
      }
    }
    fail("{} has no {}-idx{}-ubyte, gzipped or not", folder.string(), stem, rank);
  }
  std::uint32_t read_number() {
    std::array<std::uint8_t, 4> bytes{};
    read(bytes.data(), bytes.size());
    return std::uint32_t{bytes[0]} << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
  }

  Path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

// Centres each image on a black square.
void append_examples(IdxFile& images, IdxFile& labels, Shapes& shapes) {
  const int count = images.extents[0];
  const int height = images.extents[1];
  const int width = images.extents[2];
  require(labels.extents[0] == count, "{} has {} images, but {} has {} labels", images.path().string(), count,
          labels.path().string(), labels.extents[0]);
  std::vector<std::uint8_t> bytes(count);
  labels.read(bytes.data(), count);
  labels.finish();
  shapes.labels.insert(shapes.labels.end(), bytes.begin(), bytes.end());
  bytes.resize(static_cast<std::size_t>(height) * width);
  for (int image = 0; image < count; ++image) {
    images.read(bytes.data(), height * width);
    const std::size_t corner = shapes.pixels.size() + (kShapeSide - height) / 2 * kShapeSide + (kShapeSide - width) / 2;
    shapes.pixels.resize(shapes.pixels.size() + kShapeSide * kShapeSide);
    for (int y = 0; y < height; ++y) std::copy_n(&bytes[y * width], width, &shapes.pixels[corner + y * kShapeSide]);
  }
  images.finish();
}

}  // namespace

Shapes read_idx_folder(const Path& folder) {
  IdxFile train_images(folder, "train-images", 3);
  IdxFile train_labels(folder, "train-labels", 1);
  IdxFile test_images(folder, "t10k-images", 3);
  IdxFile test_labels(folder, "t10k-labels", 1);
  const int given = train_images.extents[0];
  require(given >= 6, "{} has {} images, too few to keep a sixth for validation", train_images.path().string(), given);
  Shapes shapes{.train = given - given / 6, .validation = given / 6, .test = test_images.extents[0]};
  shapes.pixels.reserve(static_cast<std::size_t>(std::min(given + shapes.test, kUsualExamples)) * kShapeSide *
                        kShapeSide);
  append_examples(train_images, train_labels, shapes);
  append_examples(test_images, test_labels, shapes);
  return shapes;
}

}  // namespace infoflow

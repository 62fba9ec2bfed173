#include <algorithm>
#include <array>
#include <cctype>

#include "engine/error.h"
#include "ifm/data/sources.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;

// Other kinds of image count too, so that one is refused by name and does not shift the others' indexes.
constexpr std::array kImageSuffixes{".jpg", ".jpeg", ".jfif", ".png",  ".bmp", ".gif",
                                    ".tif", ".tiff", ".webp", ".heic", ".avif"};

bool is_image(const fs::directory_entry& entry) {
  std::string suffix = entry.path().extension().string();
  std::ranges::transform(suffix, suffix.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return std::ranges::count(kImageSuffixes, suffix) > 0;
}

// Sorted by name, without what file managers leave behind.
template <class Wanted>
std::vector<Path> list(const Path& folder, Wanted wanted) {
  std::error_code error;
  std::vector<Path> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with('.') && name != "__MACOSX" && name != "@eaDir" && wanted(entry)) {
      paths.push_back(entry.path());
    }
  }
  require(!error, "cannot read the folder {}: {}", folder.string(), error.message());
  std::ranges::sort(paths);
  return paths;
}

Image top_left(const Image& image, int side) {
  Image corner{std::min(image.height, side), std::min(image.width, side)};
  for (int y = 0; y < corner.height; ++y) {
    const auto row = image.pixels.begin() + 3 * y * image.width;
    corner.pixels.insert(corner.pixels.end(), row, row + 3 * corner.width);
  }
  return corner;
}

}  // namespace

std::vector<Image> read_texture_folder(const Path& folder, const TextureChoice& choice) {
  const auto is_folder = [](const fs::directory_entry& entry) { return entry.is_directory(); };
  const bool is_parent = fs::is_directory(folder / "images") && !list(folder / "images", is_folder).empty();
  const Path root = is_parent ? folder / "images" : folder;
  const std::vector<Path> categories = list(root, is_folder);
  require(std::ssize(categories) >= choice.classes, "{} has {} texture folders, and needs one for each of {} classes",
          root.string(), categories.size(), choice.classes);
  std::vector<Image> textures;
  for (int category = 0; category < choice.classes; ++category) {
    const std::vector<Path> files = list(categories[category], is_image);
    require(std::ssize(files) >= choice.index + choice.per_class,
            "{} has {} images, and --texture-index {} with --textures-per-class {} needs {}",
            categories[category].string(), files.size(), choice.index, choice.per_class,
            choice.index + choice.per_class);
    for (int index = choice.index; index < choice.index + choice.per_class; ++index) {
      const Image& image = textures.emplace_back(top_left(read_image(files[index]), kTextureSide));
      require(std::min(image.height, image.width) >= kShapeSide, "{} is smaller than {} pixels a side",
              files[index].string(), kShapeSide);
    }
  }
  return textures;
}

}  // namespace infoflow

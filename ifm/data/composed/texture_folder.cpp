#include <algorithm>
#include <array>

#include "engine/error.h"
#include "ifm/data/composed/materials.h"
#include "ifm/data/files/folders.h"
#include "ifm/data/files/names.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;

// By name, so that a damaged file is refused and does not shift the others' indexes.
constexpr std::array kImageSuffixes{".jpg", ".jpeg", ".jfif", ".png",  ".bmp", ".gif",
                                    ".tif", ".tiff", ".webp", ".heic", ".avif"};

bool is_image(const Path& file) { return std::ranges::count(kImageSuffixes, lower_case(file.extension())) > 0; }

Image top_left(const Image& image, int side) {
  Image corner{.height = std::min(image.height, side), .width = std::min(image.width, side)};
  for (int y = 0; y < corner.height; ++y) {
    const auto row = image.pixels.begin() + 3 * y * image.width;
    corner.pixels.insert(corner.pixels.end(), row, row + 3 * corner.width);
  }
  return corner;
}

}  // namespace

std::vector<Image> read_texture_folder(const Path& folder, const TextureChoice& choice) {
  const bool is_parent = fs::is_directory(folder / "images") && !FolderContent(folder / "images").folders.empty();
  const Path root = is_parent ? folder / "images" : folder;
  const std::vector<Path> categories = FolderContent(root).folders;
  require(std::ssize(categories) >= choice.classes, "{} has {} texture folders, and needs one for each of {} classes",
          root.string(), categories.size(), choice.classes);
  std::vector<Image> textures;
  for (int category = 0; category < choice.classes; ++category) {
    std::vector<Path> files = FolderContent(categories[category]).files;
    std::erase_if(files, std::not_fn(is_image));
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

#include "ifm/data/files/folders.h"

#include <algorithm>
#include <array>

#include "engine/error.h"

namespace infoflow {
namespace {

constexpr std::array kClutter{"__macosx", "@eadir", "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"};
constexpr std::array kNotImageSuffixes{".txt",  ".md",  ".csv",  ".tsv", ".json", ".jsonl", ".xml", ".xmp", ".aae",
                                       ".yaml", ".yml", ".toml", ".ini", ".html", ".log",   ".py",  ".sh",  ".ipynb"};
constexpr std::array kNotImageNames{"readme", "license", "licence"};
constexpr int kDeepestFolder = 30;

void add_images(const Path& folder, int depth, std::vector<Path>& images) {
  require(depth <= kDeepestFolder, "{} lies more than {} folders deep: does a link lead back to its own folder?",
          folder.string(), kDeepestFolder);
  const FolderContent content(folder);
  std::ranges::copy_if(content.files, std::back_inserter(images), may_be_image);
  for (const Path& inner : content.folders) add_images(inner, depth + 1, images);
}

}  // namespace

FolderContent::FolderContent(const Path& folder) {
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = lower_case(entry.path().filename().string());
    if (name.starts_with('.') || std::ranges::count(kClutter, name) > 0) continue;
    std::error_code broken_link;  // it counts as a file, and is named when that is opened
    (entry.is_directory(broken_link) ? folders : files).push_back(entry.path());
  }
  require(!error, "cannot read the folder {}: {}", folder.string(), error.message());
  for (std::vector<Path>* paths : {&folders, &files}) std::ranges::sort(*paths, {}, &Path::native);
}

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

bool may_be_image(const Path& file) {
  return std::ranges::count(kNotImageSuffixes, lower_case(file.extension().string())) == 0 &&
         std::ranges::count(kNotImageNames, lower_case(file.filename().string())) == 0;
}

std::vector<Path> images_under(const Path& folder) {
  std::vector<Path> images;
  add_images(folder, 0, images);
  return images;
}

}  // namespace infoflow

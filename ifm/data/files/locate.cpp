// Finds the files that a manifest means, where it does not spell their paths as the disk does.
#include <unistd.h>

#include <algorithm>
#include <map>

#include "engine/error.h"
#include "ifm/data/files/folders.h"
#include "ifm/data/files/listing.h"
#include "ifm/data/files/names.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;

bool is_there(const Path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

class Finder {
 public:
  // The paths under `folder` that `name` could mean.
  std::vector<Path> find(const Path& folder, const Path& name) {
    Path place = folder;
    for (const Path& step : name.parent_path()) {
      if (is_there(place / step)) {
        place /= step;
        continue;
      }
      const std::vector<Path> spellings = matches(place, step, &Index::folders);
      if (spellings.empty()) return {};
      place = spellings[0];
    }
    return matches(place, name.filename(), &Index::files);
  }

 private:
  struct Index {
    std::map<std::string, std::vector<Path>> folders, files;  // by composed name, and a file also by its stem
  };

  std::vector<Path> matches(const Path& folder, const Path& name, decltype(Index::files) Index::*kind) {
    const auto [entry, is_new] = indexes_.try_emplace(folder.native());
    Index& index = entry->second;
    if (is_new && fs::is_directory(folder)) {
      const FolderContent content(folder);
      for (const Path& inner : content.folders) index.folders[composed(inner.filename().native())].push_back(inner);
      for (const Path& file : content.files) {
        if (!may_be_image(file.filename().native())) continue;
        index.files[composed(file.filename().native())].push_back(file);
        if (file.has_extension()) index.files[composed(file.stem().native())].push_back(file);
      }
    }
    const auto found = (index.*kind).find(composed(name.native()));
    return found == (index.*kind).end() ? std::vector<Path>() : found->second;
  }

  std::map<std::string, Index> indexes_;
};

// Returns how many of the images it found in these folders.
std::size_t locate_in(const std::vector<Path>& folders, const std::vector<ListedImage*>& images, const Path& root) {
  Finder finder;
  std::size_t located = 0;
  for (ListedImage* image : images) {
    std::vector<Path> found;
    for (const Path& folder : folders) std::ranges::move(finder.find(folder, image->name), std::back_inserter(found));
    if (found.empty()) continue;
    if (found.size() > 1) {
      fail("'{}' could be {} or {}: give the whole path in the manifest", image->name, found[0].string(),
           found[1].string());
    }
    image->name = Path(image->name).is_absolute() ? found[0] : found[0].lexically_relative(root);
    ++located;
  }
  return located;
}

}  // namespace

void locate_files(Listing& listing) {
  std::vector<ListedImage*> absent;
  for (ListedImage& image : listing.images) {
    if (!is_there(listing.path_of(image))) absent.push_back(&image);
  }
  const std::size_t located = locate_in({listing.root}, absent, listing.root);
  // A table of bare names often lies beside a folder such as "images".
  if (located == 0 && absent.size() == listing.images.size()) {
    std::vector<Path> folders = FolderContent(listing.root).folders;
    std::erase_if(folders, [](const Path& folder) { return access(folder.c_str(), R_OK | X_OK) != 0; });
    locate_in(folders, absent, listing.root);
  }
}

}  // namespace infoflow

// Folders as people have them.
#pragma once

#include <vector>

#include "engine/files.h"

namespace infoflow {

// Each sorted by name, without what is hidden and what file managers leave behind.
struct FolderContent {
  std::vector<Path> folders, files;

  explicit FolderContent(const Path& folder);
};

// Of ASCII letters.
std::string lower_case(std::string text);
// Notes and tables lie beside images. Any other file is taken for one, so that a kind we cannot read is refused by
// name.
bool may_be_image(const Path& file);
// Also those in its subfolders.
std::vector<Path> images_under(const Path& folder);

}  // namespace infoflow

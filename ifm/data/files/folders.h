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

// Notes, tables and archives lie beside images. Any other file is taken for one, so that a kind we cannot read is
// named.
bool may_be_image(std::string_view name);

// All that lies under a folder, by paths from it. The folders of runs are passed over.
struct FolderScan {
  std::vector<std::string> images, other_files, empty_folders;

  explicit FolderScan(const Path& root);

 private:
  void add(const Path& folder, const std::string& prefix, int depth);
};

// The images of a scan, by their whole paths.
std::vector<Path> images_under(const Path& folder);

}  // namespace infoflow

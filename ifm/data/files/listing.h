// The image files that --data names, with their labels, attributes and parts.
#pragma once

#include "ifm/data/files/request.h"
#include "ifm/data/files/table.h"
#include "ifm/data/schema.h"

namespace infoflow {

inline constexpr const char* kUnlabelled = "with no label, for `ifm predict`";

struct ListedImage {
  std::string name;  // its path, from the listing's root
  int label = 0, cue = 0;
  std::optional<Part> part;
  int family = kUnknown;  // the images of one family, such as a patient's, stay in one part
  int record = 0;         // in the cache
  Identity identity;
};

struct Listing {
  Path root;
  Schema schema;
  std::vector<ListedImage> images;
  std::string family_column;
  std::vector<LeftOut> left_out;
  std::vector<std::string> notes;  // on what was decided for the user
  int rules = 2;

  Path path_of(const ListedImage& image) const { return root / image.name; }
  bool gives(Part part) const;
  // Appends a digit to each image's cue. `values` are indexes, or kUnknown.
  void add_attribute(Attribute attribute, const std::vector<int>& values);
};

// The distinct names, in order, and each one's place among them.
struct Categories {
  std::vector<std::string> names;
  std::vector<int> places;
};

// Folders for classes, parts and domains.
Listing list_folder_tree(const Path& root, const ImageSetRequest& request);
// It reads no file, and so leaves the root empty.
Listing list_table(const RowTable& table, const ImageSetRequest& request);
// Where a manifest's path names no file, looks for one with a suffix, or with its accents written the other way.
void locate_files(Listing& listing);

// A tree, a manifest, or a folder that holds manifests. The images are sorted by name.
Listing list_images(const ImageSetRequest& request);

// Throws, if an option was given that would change nothing.
void refuse_idle(bool given, std::string_view flag, const std::string& reason);

}  // namespace infoflow

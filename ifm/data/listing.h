// The image files that --data names, with their labels, attributes and parts.
#pragma once

#include <optional>

#include "ifm/data/dataset.h"

namespace infoflow {

struct ListedImage {
  std::string name;  // its path, from the listing's root
  int label = 0, cue = 0;
  std::optional<Part> part;
};

struct Listing {
  Path root;
  Schema schema;
  std::vector<ListedImage> images;
  bool has_columns = false;
};

// "train", "val", "test" and their usual variants, in any case.
std::optional<Part> part_named(const std::string& name);

// A folder for each class, with or without a folder for each part above them.
Listing list_folder_tree(const Path& root);

// Column names. One that is empty is looked for under its usual names.
struct Columns {
  std::string path, label, split;
  std::vector<std::string> attributes;  // or "none"
};
// The text of a CSV file. `source` names it in errors.
Listing parse_manifest(std::string_view text, const Columns& columns, const std::string& source);

// A tree, a manifest, or a folder that holds a metadata.csv. The images are sorted by name.
Listing list_images(const Settings& settings);

// Fills each missing held-out part with a tenth of each group's training images, chosen by their names and the seed.
// Returns what it did, in words.
std::string complete_split(Listing& listing, int seed);

}  // namespace infoflow

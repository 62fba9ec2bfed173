// A tree of folders, whose levels may be parts, domains and classes.
#include <algorithm>
#include <map>
#include <set>

#include "engine/error.h"
#include "ifm/data/files/folders.h"
#include "ifm/data/files/listing.h"
#include "ifm/data/files/names.h"

namespace infoflow {
namespace {

// A folder that holds images.
struct Leaf {
  std::vector<std::string> levels;  // the folders of its path whose meaning is still open
  std::vector<std::string> images;
  std::optional<Part> part;
};
using Leaves = std::vector<Leaf>;

Leaves leaves_of(std::vector<std::string> images, int rules) {
  Leaves leaves;
  std::string last_folder;
  for (std::string& image : images) {
    const std::string_view folder = std::string_view(image).substr(0, image.rfind('/') + 1);
    if (leaves.empty() || folder != last_folder) {
      last_folder = folder;
      Leaf& leaf = leaves.emplace_back();
      for (const Path& name : Path(folder).parent_path()) {
        leaf.levels.push_back(rules >= 2 ? composed(name.native()) : name.native());
      }
    }
    leaves.back().images.push_back(std::move(image));
  }
  return leaves;
}

bool all_reach(const Leaves& leaves, std::size_t depth) {
  return std::ranges::all_of(leaves, [&](const Leaf& leaf) { return leaf.levels.size() >= depth; });
}

std::set<std::string> names_at(const Leaves& leaves, std::size_t level) {
  std::set<std::string> names;
  for (const Leaf& leaf : leaves) {
    if (level < leaf.levels.size()) names.insert(leaf.levels[level]);
  }
  return names;
}

bool name_training_and_more(const std::set<std::string>& names) {
  std::set<std::optional<Part>> parts;
  for (const std::string& name : names) parts.insert(part_mentioned(name));
  return parts.contains(Part::train) && (parts.contains(Part::validation) || parts.contains(Part::test));
}

bool all_name_parts(const std::set<std::string>& names) {
  return name_training_and_more(names) &&
         std::ranges::all_of(names, [](const std::string& name) { return part_mentioned(name).has_value(); });
}

class Tree {
 public:
  Tree(const Path& root, const ImageSetRequest& request) : request_(request), listing_{.root = root} {
    FolderScan scan(root);
    require(!scan.images.empty(), "{} has no images", root.string());
    for (const std::string& name : scan.empty_folders)
      listing_.left_out.push_back({.name = name, .reason = "as an empty folder"});
    if (!scan.other_files.empty()) listing_.notes.push_back("Not taken for images: " + some_of(scan.other_files, 3));
    leaves_ = leaves_of(std::move(scan.images), request.rules);
    const bool is_flat = std::ranges::all_of(leaves_, [](const Leaf& leaf) {
      return leaf.levels.empty() || (leaf.levels.size() == 1 && part_mentioned(leaf.levels[0]));
    });
    class_in_name_ = request.given.class_in_name || (request.inherited.class_in_name && !request.given.class_level &&
                                                     (is_flat || request.purpose == Purpose::train));
    level_ = request.given.class_level ? request.given.class_level : request.inherited.class_level;
  }

  Listing list() {
    if (starts_with_parts()) {
      take_parts(0);
    } else if (request_.rules >= 2 && level_ != 1 && all_reach(leaves_, 2) && all_name_parts(names_at(leaves_, 1))) {
      take_parts(1);
    }
    if (!class_in_name_) require_class_folders();
    const bool has_domains = starts_with_domains();
    std::vector<std::string> classes;
    std::vector<std::string> domains;
    for (Leaf& leaf : leaves_) {
      for (std::string& image : leaf.images) {
        classes.push_back(class_in_name_ ? class_in(image) : leaf.levels[has_domains ? 1 : 0]);
        if (has_domains) domains.push_back(leaf.levels[0]);
        listing_.images.push_back({.name = std::move(image), .part = leaf.part});
      }
    }
    Categories labels = categories_of(classes);
    for (std::size_t index = 0; index < classes.size(); ++index) listing_.images[index].label = labels.places[index];
    listing_.schema.label = {.name = "label", .values = std::move(labels.names)};
    if (has_domains) {
      Categories found = categories_of(domains);
      listing_.add_attribute({.name = "domain", .values = std::move(found.names)}, found.places);
      if (!class_in_name_ && !level_ && request_.given.hold_out.empty()) {
        listing_.notes.emplace_back(
            "The folders are read as DOMAIN/CLASS. If the outer ones are the classes, give --class-level 1");
      }
    }
    return std::move(listing_);
  }

 private:
  static Categories categories_of(const std::vector<std::string>& values) {
    std::map<std::string, int> places;
    for (const std::string& value : values) places.try_emplace(value);
    Categories categories;
    for (auto& [name, place] : places) {
      place = static_cast<int>(categories.names.size());
      categories.names.push_back(name);
    }
    for (const std::string& value : values) categories.places.push_back(places.at(value));
    return categories;
  }

  // "train" may also be a class, beside "bus" and "car". A part's folder holds folders, or lies among other parts.
  bool starts_with_parts() const {
    const std::set<std::string> tops = names_at(leaves_, 0);
    const bool loosely = request_.rules >= 2 && name_training_and_more(tops);
    const auto is_part = [&](const Leaf& leaf) {
      return leaf.levels.size() >= (class_in_name_ ? 1 : 2) &&
             (part_named(leaf.levels[0]) || (loosely && part_mentioned(leaf.levels[0])));
    };
    const auto mentions = std::ranges::count_if(tops, [](const auto& top) { return part_mentioned(top).has_value(); });
    const auto is_exact = [&](const Leaf& leaf) { return is_part(leaf) && part_named(leaf.levels[0]); };
    // Among many classes, "train_station" and "test_tube" are no parts.
    if (std::ranges::any_of(leaves_, is_exact)) return true;
    if (2 * mentions > std::ssize(tops) && std::ranges::any_of(leaves_, is_part)) return true;
    return loosely && level_ != 1 && mentions == std::ssize(tops);
  }

  void take_parts(std::size_t level) {
    const bool may_have_extras = name_training_and_more(names_at(leaves_, level));
    std::set<std::string> trained;
    for (Leaf& leaf : leaves_) {
      if (leaf.levels.empty()) refuse_loose(leaf);
      leaf.part = part_mentioned(leaf.levels[level]);
      if (!leaf.part) continue;
      const auto at = leaf.levels.begin() + level;
      // An archive that is unpacked into a folder of its own name repeats that name.
      const bool repeats = request_.rules >= 2 && leaf.levels.size() > level + 2 && at[0] == at[1];
      leaf.levels.erase(at, at + (repeats ? 2 : 1));
      if (leaf.part == Part::train) trained.insert(leaf.levels.begin(), leaf.levels.end());
    }
    for (const Leaf& leaf : leaves_) {
      const bool has_class = std::ranges::any_of(leaf.levels, [&](const auto& name) { return trained.contains(name); });
      require(leaf.part || (may_have_extras && !has_class && !class_in_name_),
              "{} lies beside the train, val or test folders, and is none of them",
              (listing_.root / *Path(leaf.images[0]).begin()).string());
    }
    // A competition's test images lie in their part's folder, or all in one such as "unknown".
    const auto is_unlabelled = [&](Part part) {
      std::set<std::string> folders;
      for (const Leaf& leaf : leaves_) {
        if (leaf.part == part) folders.insert(leaf.levels.empty() ? "" : leaf.levels[0]);
      }
      return !class_in_name_ && !trained.empty() && folders.size() == 1 && !trained.contains(*folders.begin()) &&
             std::ranges::none_of(leaves_, [&](const Leaf& leaf) {
               return leaf.part == part && !leaf.levels.empty() && trained.contains(leaf.levels.back());
             });
    };
    const std::array unlabelled{false, is_unlabelled(Part::validation), is_unlabelled(Part::test)};
    const auto is_left = [&](const Leaf& leaf) {
      return !leaf.part || unlabelled[static_cast<int>(*leaf.part)] ||
             (class_in_name_ && leaf.part != Part::train &&
              std::ranges::all_of(leaf.images, [](const std::string& image) { return stem_class(image).empty(); }));
    };
    for (const Leaf& leaf : leaves_) {
      if (!is_left(leaf)) continue;
      for (const std::string& image : leaf.images) listing_.left_out.push_back({.name = image, .reason = kUnlabelled});
    }
    std::erase_if(leaves_, is_left);
  }

  [[noreturn]] void refuse_loose(const Leaf& leaf) const {
    fail("{} is in no class's folder: move it into one, or away", (listing_.root / leaf.images[0]).string());
  }

  void require_class_folders() const {
    require(!names_at(leaves_, 0).empty(),
            "{} has no folders for classes: if the files' names start with their class, as in cat_1.jpg, give "
            "--class-in-name true, or else name a CSV manifest",
            listing_.root.string());
    for (const Leaf& leaf : leaves_) {
      if (leaf.levels.empty()) refuse_loose(leaf);
    }
  }

  // Domains show in that the outer folders hold much the same inner ones.
  bool starts_with_domains() const {
    const bool holds_out = !request_.given.hold_out.empty();
    if (class_in_name_) return (holds_out || !request_.inherited.hold_out.empty()) && all_reach(leaves_, 1);
    const bool is_deep = all_reach(leaves_, 2);
    require<UsageError>(is_deep || request_.given.class_level != 2,
                        "--class-level 2 needs each image of {} in a folder DOMAIN/CLASS", listing_.root.string());
    if (!is_deep || request_.rules < 2) return false;
    if (level_ || holds_out) return level_ != 1;
    std::set<std::pair<std::string, std::string>> pairs;
    for (const Leaf& leaf : leaves_) pairs.emplace(leaf.levels[0], leaf.levels[1]);
    const std::size_t outer = names_at(leaves_, 0).size();
    const std::size_t inner = names_at(leaves_, 1).size();
    return outer >= 2 && inner >= 2 && 3 * pairs.size() >= 2 * outer * inner;
  }

  // What stands before the number that ends a file's name.
  static std::string stem_class(const std::string& image) {
    const std::string stem = Path(image).stem();
    return composed(stem.substr(0, stem.find_last_not_of("0123456789_-. ()") + 1));
  }

  std::string class_in(const std::string& image) const {
    std::string name = stem_class(image);
    require(!name.empty(), "{} has no class in its name, as cat_1.jpg has", (listing_.root / image).string());
    return name;
  }

  const ImageSetRequest& request_;
  Listing listing_;
  Leaves leaves_;
  bool class_in_name_;
  std::optional<int> level_;
};

}  // namespace

Listing list_folder_tree(const Path& root, const ImageSetRequest& request) {
  const DataOptions& given = request.given;
  const std::string reason = request.source.string() + " is a tree of folders, and no manifest";
  refuse_idle(!given.path_column.empty(), "path-column", reason);
  refuse_idle(!given.label_column.empty(), "label-column", reason);
  refuse_idle(!given.split_column.empty(), "split-column", reason);
  refuse_idle(!given.attribute_columns.empty(), "attribute-columns", reason);
  refuse_idle(!given.keep_together.empty(), "keep-together", reason);
  refuse_idle(given.class_level && given.class_in_name, "class-level", "--class-in-name gives the classes");
  const int level = given.class_level.value_or(1);
  require<UsageError>(level == 1 || level == 2, "--class-level must be 1 or 2");
  return Tree(root, request).list();
}

}  // namespace infoflow

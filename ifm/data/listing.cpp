#include "ifm/data/listing.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "engine/checksum.h"
#include "engine/ops.h"
#include "ifm/data/files/folders.h"

namespace infoflow {
namespace {

constexpr int kMostClasses = 100'000;
constexpr std::uintmax_t kLargestManifest = 2'000'000'000;
constexpr int kHeldOutOneIn = 10;

void require_no_loose_image(const FolderContent& content) {
  const auto loose = std::ranges::find_if(content.files, may_be_image);
  if (loose != content.files.end()) fail("{} is in no class's folder: move it into one, or away", loose->string());
}

Listing read_manifest(const Path& path, const Settings& settings) {
  require(std::filesystem::file_size(path) <= kLargestManifest, "{} is larger than {} bytes, the limit for a manifest",
          path.string(), kLargestManifest);
  Listing listing = parse_manifest(
      read_file(path), {settings.path_column, settings.label_column, settings.split_column, settings.attribute_columns},
      path.string());
  listing.root = std::filesystem::canonical(std::filesystem::absolute(path).parent_path());
  listing.has_columns = true;
  return listing;
}

// These names go into JSON files, whose writer checks them.
void require_text(const Attribute& attribute) {
  try {
    nlohmann::json{attribute.name, attribute.values}.dump();
  } catch (const nlohmann::json::type_error&) {
    fail("a value of '{}' is not UTF-8 text: rename its folder, or save the manifest as CSV UTF-8", attribute.name);
  }
}

}  // namespace

std::optional<Part> part_named(const std::string& name) {
  static const std::map<std::string, Part> parts{
      {"train", Part::train},      {"training", Part::train},        {"val", Part::validation},
      {"valid", Part::validation}, {"validation", Part::validation}, {"dev", Part::validation},
      {"test", Part::test},        {"testing", Part::test}};
  const auto found = parts.find(lower_case(name));
  return found == parts.end() ? std::nullopt : std::optional(found->second);
}

Listing list_folder_tree(const Path& root) {
  const FolderContent top(root);
  require(!top.folders.empty(), "{} has no folders: give each class its own, or name a CSV manifest", root.string());
  require_no_loose_image(top);
  // "train" may also be a class, beside "bus" and "car". A part's folder holds folders.
  const bool has_parts = std::ranges::any_of(top.folders, [](const Path& folder) {
    return part_named(folder.filename()) && !FolderContent(folder).folders.empty();
  });
  std::map<std::string, std::vector<std::pair<Path, std::optional<Part>>>> classes;
  for (const Path& folder : top.folders) {
    if (!has_parts) {
      classes[folder.filename()].emplace_back(folder, std::nullopt);
      continue;
    }
    const std::optional<Part> part = part_named(folder.filename());
    require(part.has_value(), "{} lies beside the train, val or test folders, and is none of them", folder.string());
    const FolderContent content(folder);
    require_no_loose_image(content);
    for (const Path& inner : content.folders) classes[inner.filename()].emplace_back(inner, part);
  }
  Listing listing{root, {.label = {"label"}}};
  for (const auto& [name, folders] : classes) {
    for (const auto& [folder, part] : folders) {
      for (const Path& file : images_under(folder)) {
        listing.images.push_back({file.lexically_relative(root), listing.schema.classes(), 0, part});
      }
    }
    listing.schema.label.values.push_back(name);
  }
  return listing;
}

Listing list_images(const Settings& settings) {
  Path path = settings.data;
  if (S_ISDIR(status_of(path).st_mode) && std::filesystem::exists(path / "metadata.csv")) path /= "metadata.csv";
  const bool is_tree = std::filesystem::is_directory(path);
  Listing listing = is_tree ? list_folder_tree(std::filesystem::canonical(path)) : read_manifest(path, settings);
  require(!listing.images.empty(), "{} has no images", path.string());
  require(listing.schema.classes() <= kMostClasses, "{} has {} classes, and the limit is {}", path.string(),
          listing.schema.classes(), kMostClasses);
  require_text(listing.schema.label);
  for (const Attribute& attribute : listing.schema.attributes) require_text(attribute);
  std::ranges::sort(listing.images, {}, &ListedImage::name);
  return listing;
}

std::string complete_split(Listing& listing, int seed) {
  std::vector<Part> missing{Part::validation, Part::test};
  for (const ListedImage& image : listing.images) std::erase(missing, image.part);
  std::vector<std::pair<std::array<std::uint32_t, 3>, ListedImage*>> training;
  std::map<std::pair<int, int>, int> group_sizes;
  for (ListedImage& image : listing.images) {
    image.part = image.part.value_or(Part::train);
    if (image.part != Part::train) continue;
    const std::uint32_t lot = random_stream(seed, "split").bits(0, checksum_of(image.name))[0];
    training.push_back({{static_cast<std::uint32_t>(image.label), static_cast<std::uint32_t>(image.cue), lot}, &image});
    ++group_sizes[{image.label, image.cue}];
  }
  std::ranges::stable_sort(training, {}, [](const auto& entry) { return entry.first; });
  auto next = training.begin();
  for (const auto& [group, size] : group_sizes) {
    // A small group gives one to each part, if one is left to train on.
    const int share = size > std::ssize(missing) ? std::max(1, (size + kHeldOutOneIn / 2) / kHeldOutOneIn) : 0;
    for (int index = 0; index < share * std::ssize(missing); ++index) next[index].second->part = missing[index / share];
    next += size;
  }
  return missing.empty()       ? ""
         : missing.size() == 2 ? ", split at random"
                               : fmt::format(", the {} images drawn from the training ones",
                                             missing[0] == Part::test ? "test" : "validation");
}

}  // namespace infoflow

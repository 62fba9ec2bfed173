#include "ifm/data/files/listing.h"

#include <algorithm>
#include <set>

#include "engine/error.h"
#include "ifm/data/files/columns.h"
#include "ifm/data/files/folders.h"
#include "ifm/data/files/names.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;

constexpr int kMostClasses = 100'000;
constexpr std::int64_t kMostGroups = 1'000'000;

std::optional<Path> manifest_in(const Path& folder, int rules) {
  if (fs::exists(folder / "metadata.csv")) return folder / "metadata.csv";
  if (rules >= 2 && fs::exists(folder / "metadata.jsonl")) return folder / "metadata.jsonl";
  return std::nullopt;
}

Listing list_manifest(const RowTable& table, const Path& root, const ImageSetRequest& request) {
  Listing listing = list_table(table, request);
  listing.root = fs::canonical(root);
  locate_files(listing);
  return listing;
}

// Hugging Face's layout: each part's folder has a manifest of its own.
std::optional<Listing> list_manifests_of_parts(const ImageSetRequest& request) {
  RowTable whole;
  std::vector<Path> others;
  for (const Path& folder : FolderContent(request.source).folders) {
    const std::optional<Part> part = part_mentioned(folder.filename().string());
    const std::optional<Path> manifest = part ? manifest_in(folder, request.rules) : std::nullopt;
    const RowTable table = manifest ? read_table(*manifest) : RowTable{};
    // Captions beside the folders of classes are no labels.
    const bool has_labels =
        has_label_column(table, request) || (manifest && part == Part::train && FolderContent(folder).folders.empty());
    if (has_labels) {
      whole.append(table, folder.filename(), part);
    } else if (part) {
      others.push_back(folder);
    }
  }
  if (whole.rows.empty()) return std::nullopt;
  Listing listing = list_manifest(whole, request.source, request);
  for (const Path& folder : others) {
    for (const std::string& name : FolderScan(folder).images) {
      listing.left_out.push_back({.name = folder.filename() / name, .reason = kUnlabelled});
    }
  }
  return listing;
}

Listing list_source(const ImageSetRequest& request) {
  const Path& source = request.source;
  if (!S_ISDIR(status_of(source).st_mode)) {
    return list_manifest(read_table(source), fs::absolute(source).parent_path(), request);
  }
  if (const auto manifest = manifest_in(source, request.rules)) {
    return list_manifest(read_table(*manifest), source, request);
  }
  std::optional<Listing> listing = request.rules >= 2 ? list_manifests_of_parts(request) : std::nullopt;
  return listing ? std::move(*listing) : list_folder_tree(fs::canonical(source), request);
}

// The images of these values of an attribute become the test part, and no others do.
void hold_out(Listing& listing, const ImageSetRequest& request) {
  const bool given = !request.given.hold_out.empty();
  std::set<std::string> domains;
  for (const std::string& name : (given ? request.given : request.inherited).hold_out) domains.insert(composed(name));
  if (domains.empty()) return;
  const std::vector<Attribute>& attributes = listing.schema.attributes;
  const auto is_held = [&](const std::string& value) { return domains.contains(value); };
  const auto has_all = [&](const Attribute& each) {
    return std::ranges::count_if(each.values, is_held) == std::ssize(domains);
  };
  const auto attribute = std::ranges::find_if(attributes, has_all);
  if (attribute == attributes.end() && !given) return;
  refuse_idle(attributes.empty(), "hold-out", request.source.string() + " has no domains and no attributes");
  require<UsageError>(attribute != attributes.end(), "--hold-out names {}, and '{}' has the values {}",
                      some_of(request.given.hold_out, 20), attributes.back().name,
                      some_of(attributes.back().values, 20));
  require<UsageError>(std::ranges::count_if(attributes, has_all) == 1,
                      "several attributes have the values of --hold-out: name one with --attribute-columns");
  require<UsageError>(request.purpose != Purpose::train || std::ssize(domains) < attribute->count(),
                      "--hold-out leaves no value of '{}' to train on", attribute->name);
  std::vector<ListedImage> kept;
  for (ListedImage& image : listing.images) {
    const int value = listing.schema.value_in(image.cue, attribute - attributes.begin());
    if (value != kUnknown && is_held(attribute->values[value])) {
      image.part = Part::test;
    } else if (image.part == Part::test) {
      listing.left_out.push_back({.name = image.name, .reason = "in the test part of a domain that is not held out"});
      continue;
    }
    kept.push_back(std::move(image));
  }
  listing.images = std::move(kept);
  listing.notes.push_back("Held out for testing: " + some_of({domains.begin(), domains.end()}, 20));
}

// These names go into JSON files.
void require_text(const Attribute& attribute) {
  require(is_utf8(attribute.name) && std::ranges::all_of(attribute.values, is_utf8),
          "a value of '{}' is not UTF-8 text: rename its folder, or save the manifest as CSV UTF-8", attribute.name);
}

}  // namespace

bool Listing::gives(Part part) const { return std::ranges::count(images, part, &ListedImage::part) > 0; }

void Listing::add_attribute(Attribute attribute, const std::vector<int>& values) {
  std::int64_t groups = std::int64_t{schema.classes()} * attribute.count();
  for (const Attribute& earlier : schema.attributes) groups *= earlier.count();
  const int radix = attribute.count() + 1;
  require(groups <= kMostGroups && std::int64_t{schema.cues()} * radix <= 100 * kMostGroups,
          "with the {} values of '{}', there are more than {} groups", attribute.count(), attribute.name, kMostGroups);
  for (std::size_t index = 0; index < images.size(); ++index) {
    images[index].cue = images[index].cue * radix + (values[index] == kUnknown ? radix - 1 : values[index]);
  }
  schema.attributes.push_back(std::move(attribute));
}

Listing list_images(const ImageSetRequest& request) {
  Listing listing = list_source(request);
  listing.rules = request.rules;
  hold_out(listing, request);
  require(!listing.images.empty(), "{} has no images with labels", request.source.string());
  require(listing.schema.classes() <= kMostClasses, "{} has {} classes, and the limit is {}", request.source.string(),
          listing.schema.classes(), kMostClasses);
  require_text(listing.schema.label);
  for (const Attribute& attribute : listing.schema.attributes) require_text(attribute);
  if (!std::ranges::is_sorted(listing.images, {}, &ListedImage::name)) {
    std::ranges::sort(listing.images, {}, &ListedImage::name);
  }
  return listing;
}

void refuse_idle(bool given, std::string_view flag, const std::string& reason) {
  require<UsageError>(!given, "--{} would have no effect: {}", flag, reason);
}

}  // namespace infoflow

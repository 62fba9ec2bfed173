#include "ifm/data/files/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "ifm/data/files/listing.h"
#include "ifm/data/files/names.h"

namespace infoflow {
namespace {

constexpr std::size_t kMostNames = 20;
constexpr std::size_t kMostFiles = 3;

using Lines = std::vector<std::string>;

std::string part_sizes(const ImageSet& set, const std::vector<Part>& drawn) {
  const std::string origin = drawn.empty()       ? ""
                             : drawn.size() == 2 ? ", split at random"
                                                 : fmt::format(", the {} images drawn from the training ones",
                                                               drawn[0] == Part::test ? "test" : "validation");
  return fmt::format("{} training, {} validation and {} test images{}", set.part(Part::train).size(),
                     set.part(Part::validation).size(), set.part(Part::test).size(), origin);
}

void add_classes(const ImageSet& set, Lines& lines) {
  std::vector<int> images(set.schema.classes());
  std::vector<bool> is_tested(images.size());
  for (const auto& part : set.parts) {
    for (const StoredExample& example : part) ++images[example.label];
  }
  for (const StoredExample& example : set.part(Part::test)) is_tested[example.label] = true;
  Lines classes;
  Lines untested;
  for (std::size_t label = 0; label < images.size(); ++label) {
    classes.push_back(fmt::format("{} ({})", set.schema.label.values[label], images[label]));
    if (!is_tested[label]) untested.push_back(set.schema.label.values[label]);
  }
  lines.push_back("Classes: " + some_of(classes, kMostNames));
  if (!untested.empty() && !set.part(Part::test).empty()) {
    lines.push_back("No test image, and so in no test figure: " + some_of(untested, kMostNames));
  }
}

void add_attributes(const ImageSet& set, Lines& lines) {
  for (std::size_t index = 0; index < set.schema.attributes.size(); ++index) {
    std::size_t unknown = 0;
    for (const auto& part : set.parts) {
      unknown +=
          std::ranges::count(part, kUnknown, [&](const auto& each) { return set.schema.value_in(each.cue, index); });
    }
    const Attribute& attribute = set.schema.attributes[index];
    lines.push_back(fmt::format("Attribute '{}': {}{}", attribute.name, some_of(attribute.values, kMostNames),
                                unknown == 0 ? "" : "; unknown for " + counted(unknown, "image")));
  }
}

void add_families(const Listing& listing, const std::vector<Part>& drawn, Lines& lines) {
  std::map<int, std::set<std::optional<Part>>> parts;
  for (const ListedImage& image : listing.images) parts[image.family].insert(image.part);
  parts.erase(kUnknown);
  const auto divided = std::ranges::count_if(parts, [](const auto& each) { return each.second.size() > 1; });
  if (divided > 0) {
    lines.push_back(fmt::format("The given parts divide {} of the {} values of '{}', which can flatter the figures",
                                divided, parts.size(), listing.family_column));
  } else if (!parts.empty() && !drawn.empty()) {
    lines.push_back(
        fmt::format("Each of the {} values of '{}' stays in one part", parts.size(), listing.family_column));
  }
}

void add_levels(const Preprocessing& input, Lines& lines) {
  const Preprocessing usual;
  if (input.deep_black != usual.deep_black || input.deep_white != usual.deep_white) {
    lines.push_back(
        fmt::format("In images of over 8 bits, {:g} is black and {:g} is white", input.deep_black, input.deep_white));
  }
  if (input.background != usual.background) {
    lines.push_back(fmt::format("What is transparent becomes {}, since white would hide the images",
                                input.background == 0 ? "black" : "grey"));
  }
}

void add_left_out(const std::vector<LeftOut>& left_out, Lines& lines) {
  std::map<std::string, Lines> names;
  for (const LeftOut& each : left_out) names[each.reason.substr(0, each.reason.find(':'))].push_back(each.name);
  for (const auto& [reason, files] : names) {
    lines.push_back(fmt::format("Left out {} {}: {}", files.size(), reason, some_of(files, kMostFiles)));
  }
}

}  // namespace

void describe(ImageSet& set, const Listing& listing, const ImageSetRequest& request, const std::vector<Part>& drawn) {
  const std::string name = as_utf8(std::filesystem::canonical(request.source).filename().native());
  const bool is_only_tested = !set.is_own && request.purpose == Purpose::test;
  const std::string sizes =
      is_only_tested ? counted(set.part(Part::test).size(), "test image") : part_sizes(set, drawn);
  set.description = is_only_tested ? fmt::format("{} ({})", name, counted(set.part(Part::test).size(), "image"))
                                   : fmt::format("{} ({} classes at {} pixels; {})", name, set.schema.classes(),
                                                 set.schema.input.size, sizes);
  for (LeftOut& each : set.left_out) each = {.name = as_utf8(each.name), .reason = as_utf8(each.reason)};
  Lines& lines = set.summary;
  lines = {fmt::format("Read {}: {}", name, sizes)};
  add_classes(set, lines);
  add_attributes(set, lines);
  add_families(listing, drawn, lines);
  add_levels(set.schema.input, lines);
  lines.insert(lines.end(), listing.notes.begin(), listing.notes.end());
  add_left_out(set.left_out, lines);
  for (std::string& line : lines) line = as_utf8(line);
}

}  // namespace infoflow

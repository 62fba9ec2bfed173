#include "ifm/training/photograph_table.h"

#include <csv.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/error.h"
#include "ifm/data/files/image_set.h"
#include "ifm/data/files/listing.h"

namespace infoflow {
namespace {

// An image's row in a manifest. One with no part is left out.
struct Placement {
  std::optional<Part> part;
  std::string label, place;
};

// `rank` counts the images of its class and part that came before it, by name.
using Arrangement = std::function<Placement(const ListedImage& image, const Schema& schema, int rank)>;

Arrangement first_of_each_class(int training, int validation, int test) {
  return [=](const ListedImage& image, const Schema& schema, int rank) {
    Placement placement{.label = schema.label.values[image.label]};
    if (image.part == Part::test) {
      if (rank < test) placement.part = Part::test;
    } else if (rank < training + validation) {
      placement.part = rank < training ? Part::train : Part::validation;
    }
    return placement;
  };
}

Placement without_training_places(const ListedImage& image, const Schema& schema, int /*rank*/) {
  const std::string& place = schema.attributes.at(0).values.at(schema.value_in(image.cue, 0));
  return {
      .part = image.part, .label = schema.label.values[image.label], .place = image.part == Part::train ? "" : place};
}

// In Waterbirds' test part, every species is on land as often as on water.
Placement test_part_by_species(const ListedImage& image, const Schema& /*schema*/, int rank) {
  constexpr std::array kParts{Part::train, Part::test, Part::train, Part::test, Part::train, Part::validation};
  return {.part = image.part == Part::test ? std::optional(kParts[rank % kParts.size()]) : std::nullopt,
          .label = Path(image.name).parent_path()};
}

const std::map<std::string, Arrangement> kArrangements{{"waterbirds-validation-places", without_training_places},
                                                       {"waterbirds-species", test_part_by_species},
                                                       {"cifar10-25000", first_of_each_class(2500, 500, 1000)},
                                                       {"cifar10-1000", first_of_each_class(100, 20, 200)}};

std::string quoted(const std::string& text) {
  std::string cell(2 * text.size() + 2, '\0');
  cell.resize(csv_write(cell.data(), cell.size(), text.data(), text.size()));
  return cell;
}

std::string manifest_of(const Listing& listing, const Arrangement& arrange) {
  std::string rows;
  bool has_places = false;
  std::map<std::pair<int, std::optional<Part>>, int> ranks;
  for (const ListedImage& image : listing.images) {
    const Placement placement = arrange(image, listing.schema, ranks[{image.label, image.part}]);
    ++ranks[{image.label, image.part}];
    if (!placement.part) continue;
    has_places = has_places || !placement.place.empty();
    rows +=
        fmt::format("{},{},{}{}\n", quoted(listing.path_of(image)), quoted(placement.label),
                    static_cast<int>(*placement.part), placement.place.empty() ? "" : ',' + quoted(placement.place));
  }
  return fmt::format("path,label,split{}\n{}", has_places ? ",place" : "", rows);
}

// A set as one kind of supervision sees it.
struct Block {
  std::string set, name, source, manifest, supervision;
  std::vector<std::pair<std::string, std::string>> models_and_methods;  // no method is the default one
};

constexpr const char* kClasses = "Class labels";
const std::vector<Block> kBlocks{
    {.set = "Waterbirds",
     .name = "waterbirds",
     .source = "waterbirds",
     .supervision = kClasses,
     .models_and_methods = {{"dinov2-small", "erm"},
                            {"dinov2-small", ""},
                            {"dinov2-base", "erm"},
                            {"dinov2-base", ""},
                            {"resnet50", "erm"}}},
    {.set = "Waterbirds",
     .name = "waterbirds",
     .source = "waterbirds",
     .manifest = "waterbirds-validation-places",
     .supervision = "Also validation places",
     .models_and_methods = {{"dinov2-small", "dfr"}, {"dinov2-base", "dfr"}, {"resnet50", "dfr"}}},
    {.set = "BAR",
     .name = "bar",
     .source = "bar",
     .supervision = kClasses,
     .models_and_methods =
         {{"dinov2-small", "erm"}, {"dinov2-small", ""}, {"dinov2-base", "erm"}, {"dinov2-base", ""}}},
    {.set = "200 species of birds, with no shortcut",
     .name = "species",
     .source = "waterbirds",
     .manifest = "waterbirds-species",
     .supervision = kClasses,
     .models_and_methods = {{"dinov2-small", "erm"}, {"dinov2-small", ""}}},
    {.set = "CIFAR-10, 1,000 images",
     .name = "cifar1000",
     .source = "cifar10",
     .manifest = "cifar10-1000",
     .supervision = kClasses,
     .models_and_methods = {{"dinov2-small", "erm"}, {"dinov2-small", ""}}},
    {.set = "CIFAR-10, 25,000 images",
     .name = "cifar25000",
     .source = "cifar10",
     .manifest = "cifar10-25000",
     .supervision = kClasses,
     .models_and_methods = {{"", ""}}}};

PhotographRow row_of(const Block& block, const std::string& model, const std::string& method) {
  PhotographRow row{
      .set = block.set,
      .label = model.empty() ? "No flags" : fmt::format("{}, {}", model, method.empty() ? "default" : method),
      .supervision = block.supervision,
      .recipe =
          fmt::format("{}{}{}-{}", block.name, model.empty() ? "" : "-", model, method.empty() ? "default" : method),
      .source = block.source,
      .manifest = block.manifest};
  if (!model.empty()) row.settings["model"] = model;
  if (!method.empty()) row.settings.insert({{"method", method}, {"freeze", "all"}});
  if (model == "resnet50") row.settings.emplace("init", "hf:timm/resnet50.tv_in1k");  // as the papers have it
  return row;
}

}  // namespace

std::vector<PhotographRow> photograph_rows(const Names& only) {
  std::vector<PhotographRow> rows;
  Names names;
  for (const Block& block : kBlocks) {
    for (const auto& [model, method] : block.models_and_methods) {
      rows.push_back(row_of(block, model, method));
      names.push_back(rows.back().recipe);
    }
  }
  const auto means = [](const std::string& wanted, const std::string& name) {
    return (name + '-').starts_with(wanted + '-');
  };
  for (const std::string& wanted : only) {
    require<UsageError>(std::ranges::any_of(names, [&](const std::string& name) { return means(wanted, name); }),
                        "the photographs table has no recipe '{}': it has {}", wanted, fmt::join(names, ", "));
  }
  std::erase_if(rows, [&](const PhotographRow& row) {
    return !only.empty() &&
           std::ranges::none_of(only, [&](const std::string& wanted) { return means(wanted, row.recipe); });
  });
  return rows;
}

Path data_of(const PhotographRow& row, const Path& sets, const Path& out) {
  Path source = sets / row.source;
  require(std::filesystem::exists(source), "{} is missing: scripts/get-data {} {} fetches it", source.string(),
          sets.string(), row.source);
  if (row.manifest.empty()) return source;
  create_folder(out);
  Path manifest = out / (row.manifest + ".csv");
  const std::string text = manifest_of(ImageSurvey({.source = source}).listing(), kArrangements.at(row.manifest));
  if (!std::filesystem::exists(manifest) || read_file(manifest) != text) write_file(manifest, text);
  return manifest;
}

}  // namespace infoflow

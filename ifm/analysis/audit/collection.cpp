#include "ifm/analysis/audit/collection.h"

#include <algorithm>
#include <unordered_map>

#include "ifm/analysis/inference.h"
#include "ifm/data/files/hash.h"
#include "ifm/data/files/listing.h"
#include "ifm/data/own_images.h"
#include "ifm/data/stored_images.h"
#include "ifm/hub/hub.h"
#include "ifm/settings/machine.h"
#include "ifm/training/catalogue.h"
#include "ifm/training/recipe.h"
#include "models/pretrained.h"

namespace infoflow::audit {
namespace {

constexpr int kLeastView = 32, kLargestView = 224;
// Images of up to this side reach the default backbone at half its own size, which takes a quarter of the time.
constexpr int kLargestTinySide = 64;
constexpr int kSizeForTinyImages = 112;

// A repair splits as training does, but accepts data whose held-out images are missing or all repeat training ones.
ImageSurvey survey_of(const Overrides& chosen, const Watch& watch) {
  ImageSurvey survey(image_set_request(normalized(chosen), {.purpose = Purpose::repair}, watch));
  require(survey.classes() >= 2, "{} has only the class '{}', so nothing could give the class away",
          survey.request().source.string(), survey.listing().schema.label.values[0]);
  return survey;
}

// Those of a plain head on frozen features, so that the audit and training share the cached features.
Settings backbone_settings(const Overrides& chosen, const ImageSurvey& survey) {
  const int side = survey.median_side();
  Overrides defaults{{"method", "erm"}, {kFreeze.name, "all"}};
  if (!chosen.contains(kModel.name)) {
    defaults[kModel.name] = "dinov2-small";
    if (side <= kLargestTinySide) defaults[kSize.name] = std::to_string(kSizeForTinyImages);
  }
  return resolve_recipe(merged(defaults, chosen), {.natural = true, .side = side, .training_images = survey.images()})
      .settings;
}

void append(FeatureTable& table, std::span<const float> values) {
  table.values.insert(table.values.end(), values.begin(), values.end());
}

void repeat_row(FeatureTable& table, int row) {
  const std::span<const float> values = table.row(row);
  append(table, std::vector(values.begin(), values.end()));
}

}  // namespace

const char* part_name(Part part) { return std::array{"train", "val", "test"}[static_cast<int>(part)]; }

Collection::Collection(const Overrides& chosen, const Watch& watch)
    : survey_(survey_of(chosen, watch)), settings_(backbone_settings(chosen, survey_)) {
  const Target target = prepare_machine(settings_);
  Schema schema = survey_.listing().schema;
  schema.input = preprocessing_for(settings_, survey_);
  backbone_ = std::make_unique<Network>(settings_, schema, std::vector<HeadInfo>(), target);
  set_ = load_image_set(survey_, schema.input);
  std::ranges::for_each(set_.summary, watch.say);
  require(!set_.part(Part::train).empty(), "{} has no training images", survey_.request().source.string());
  view_side_ = std::clamp(survey_.median_side(), kLeastView, kLargestView);
  if (input().resize >= kLeastView) view_side_ = std::min(view_side_, input().resize);

  if (is_pretrained(settings_)) {
    load_pretrained(backbone_->model(),
                    weights_file(settings_[kInit], {.cache = settings_[kCache], .progress = watch.progress}));
  } else {
    watch.say("The backbone has no pretrained weights, so it tells little of scenes or of wrong labels");
  }
  backbone_->apply_freeze();
  // Each image is read at most once, so none need stay on the device.
  embed(*make_stored_images(set_, 0, target), watch);
  add_repeats();
}

void Collection::embed(const Dataset& data, const Watch& watch) {
  Inference inference(*backbone_, data, settings_, watch);
  for (const Part part : {Part::train, Part::validation, Part::test}) {
    if (data.size(part) == 0) continue;
    for (const StoredExample& example : set_.part(part)) add_item(example.record, part, example.identity.pixels);
    const Embedded& rows = inference.embed({.part = part});
    features_.columns = rows.features.columns;
    scenes_.columns = rows.scenes.columns;
    append(features_, rows.features.values);
    append(scenes_, rows.scenes.values);
  }
}

// A listed file that is in no part is either broken or a repeat.
void Collection::add_repeats() {
  std::vector<bool> is_in_part(survey_.images());
  std::unordered_map<std::uint64_t, int> items_by_pixels;
  for (int item = 0; item < size(); ++item) {
    is_in_part[items_[item].record] = true;
    items_by_pixels.try_emplace(items_[item].pixels, item);
  }
  for (int record = 0; record < survey_.images(); ++record) {
    if (is_in_part[record]) continue;
    std::uint64_t pixels = 0;
    try {
      pixels = hash_of(square_of_record(record).pixels);
    } catch (const std::runtime_error&) {
      continue;
    }
    const auto twin = items_by_pixels.find(pixels);
    if (twin == items_by_pixels.end()) continue;
    add_item(record, survey_.listing().images[record].part.value_or(items_[twin->second].part), pixels);
    repeat_row(features_, twin->second);
    repeat_row(scenes_, twin->second);
  }
}

void Collection::add_item(int record, Part part, std::uint64_t pixels) {
  const ListedImage& listed = survey_.listing().images[record];
  items_.push_back({.record = record,
                    .name = listed.name,
                    .label = listed.label,
                    .part = part,
                    .family = listed.family,
                    .pixels = pixels});
}

Image Collection::square_of_record(int record) const {
  const int side = input().resize;
  Image image{.height = side, .width = side, .pixels = std::vector<std::uint8_t>(3 * side * side)};
  set_.read(record, image.pixels);
  return image;
}

Image Collection::square(int item) const { return square_of_record(items_[item].record); }

Image Collection::view(int item) const {
  if (view_side_ == input().resize) return square(item);
  Preprocessing own = input();
  own.resize = view_side_;
  return read_square(path_of(item), own);
}

}  // namespace infoflow::audit

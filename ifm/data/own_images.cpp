// The source of --data: its settings, and the way from its files to a data set.
#include "ifm/data/own_images.h"

#include <algorithm>
#include <cmath>

#include "ifm/data/marks.h"
#include "ifm/data/shortcut.h"
#include "ifm/data/stored_images.h"
#include "ifm/settings/descent.h"
#include "ifm/settings/machine.h"

namespace infoflow {

const Setting<std::string> kData({.name = "data",
                                  .help = "Your own images: a folder with a subfolder for each class, or a manifest",
                                  .role = Role::place,
                                  .is_path = true});
const Setting<int> kSize(
    {.name = "size",
     .help = "The side of the network's input; 0 for the model's own, or the images' within 32 to 224",
     .fallback = "0",
     .most = kLargestSize});
const Setting<bool> kFlip({.name = "flip",
                           .help = "Mirror half of the training images. From scratch, a short trial decides by default",
                           .fallback = "false"});

namespace {

const Setting<std::string> kPathColumn(
    {.name = "path-column", .help = "The manifest's column of files, if it is not path, filename or the like"});
const Setting<std::string> kLabelColumn({.name = "label-column",
                                         .help = "Its column of classes, if it is not label, y or class"});
const Setting<std::string> kSplitColumn(
    {.name = "split-column", .help = "Its column of train, val and test, or 0, 1 and 2, if it is not split"});
const Setting<Names> kAttributeColumns(
    {.name = "attribute-columns",
     .help = "Its columns that form groups with the label, or none; by default attribute, place or group"});
const Setting<std::string> kKeepTogether(
    {.name = "keep-together", .help = "Its column, such as a patient's, whose values each stay in one part, or none"});
const Setting<Names> kHoldOut({.name = "hold-out", .help = "The domains that make the test part"});
const Setting<bool> kClassInName({.name = "class-in-name",
                                  .help = "Take the class from the file's name, as in cat_12.jpg",
                                  .fallback = "false"});
const Setting<int> kClassLevel(
    {.name = "class-level",
     .help = "1 for CLASS/ANYTHING/image, and 2 for DOMAIN/CLASS/image; 0 lets the folders tell",
     .fallback = "0",
     .most = 2});
const Setting<int> kSplitSeed({.name = "split-seed",
                               .help = "Seed of the validation and test images, where the data names none",
                               .fallback = "0",
                               .most = 2147483647});

const Setting<std::string> kFit({.name = "fit",
                                 .help = "Whether the whole image becomes the square, or only its centre",
                                 .fallback = "stretch",
                                 .choices = one_of({"stretch", "centre"})});

const Setting<double> kCrop(
    {.name = "crop",
     .help = "The share of the square's side that testing sees. Below 1, training takes random crops",
     .fallback = "1",
     .least = 0.6,
     .most = 1});
const Setting<double> kShift(
    {.name = "shift", .help = "Shift training images by up to this share of their side", .fallback = "0", .most = 0.5});
const Setting<double> kErase({.name = "erase",
                              .help = "Blank a square of this share of the side in each training image",
                              .fallback = "0",
                              .most = 1});

const SettingGroup kReadingSettings{
    .title = "Your own images",
    .settings = {&kData, &kPathColumn, &kLabelColumn, &kSplitColumn, &kAttributeColumns, &kKeepTogether, &kHoldOut,
                 &kClassInName, &kClassLevel, &kSplitSeed, &kSize, &kFit}};

constexpr int kLeastNaturalSize = 32;
constexpr int kMostNaturalSize = 224;

// Those of this command, or else those that came from a stored run.
DataOptions options_of(const Settings& all, bool typed) {
  Settings settings = all;
  std::erase_if(settings.entries, [&](const auto& entry) { return (entry.second.origin == Origin::typed) != typed; });
  return {.path_column = settings[kPathColumn],
          .label_column = settings[kLabelColumn],
          .split_column = settings[kSplitColumn],
          .attribute_columns = settings[kAttributeColumns],
          .keep_together = settings[kKeepTogether],
          .hold_out = settings[kHoldOut],
          .class_in_name = settings[kClassInName],
          .class_level = settings[kClassLevel] > 0 ? std::optional(settings[kClassLevel]) : std::nullopt,
          .split_seed = settings.has(kSplitSeed) ? std::optional(settings[kSplitSeed]) : std::nullopt};
}

class OwnImages final : public Source {
 public:
  OwnImages(const Settings& settings, const OpenRequest& request, DataContext& context)
      : request_(request), survey_(image_set_request(settings, request, context.watch)) {}

  DataFacts facts() const override {
    return {.natural = true, .side = survey_.median_side(), .training_images = survey_.images()};
  }

  std::unique_ptr<Dataset> open(const Settings& settings, const Target& target) const override {
    const bool adopts = request_.run != nullptr && request_.purpose != Purpose::train;
    ImageSet set = adopts ? load_image_set(survey_, request_.run->trained.schema.input, &request_.run->trained)
                          : load_image_set(survey_, preprocessing_for(settings, survey_));
    // A run's own shortcut does not go into other images unless it is asked for.
    if (plants_mark(settings) && (set.is_own || settings.entries.at(kShortcut.name).origin == Origin::typed)) {
      plant_marks(set, settings);
    }
    // On a CPU, the system's cache of the file is as near as a copy of it would be.
    const bool is_capped = !target.device.is_cuda() && !settings.is_chosen(kResidentMb);
    const int resident_mb = is_capped ? std::min(settings[kResidentMb], 200) : settings[kResidentMb];
    return make_stored_images(std::move(set), std::int64_t{resident_mb} * 1'000'000, target);
  }

 private:
  OpenRequest request_;
  ImageSurvey survey_;
};

}  // namespace

ImageSetRequest image_set_request(const Settings& settings, const OpenRequest& request, const Watch& watch) {
  return {.source = settings[kData],
          .purpose = request.purpose,
          .given = options_of(settings, true),
          .inherited = options_of(settings, false),
          .rules = request.run != nullptr ? request.run->rules : Provenance().rules,
          .never_tested = request.run != nullptr ? request.run->trained.seen : request.seen_before,
          .cache = settings[kCache],
          .say = watch.say};
}

Preprocessing preprocessing_for(const Settings& settings, const ImageSurvey& survey) {
  const int size =
      settings[kSize] > 0 ? settings[kSize] : std::clamp(survey.median_side(), kLeastNaturalSize, kMostNaturalSize);
  return {.size = size,
          .resize = static_cast<int>(std::lround(size / settings[kCrop])),
          .mean = {0.485, 0.456, 0.406},
          .deviation = {0.229, 0.224, 0.225},
          .fit = settings[kFit] == "centre" ? Preprocessing::Fit::centre : Preprocessing::Fit::stretch};
}

const SettingGroup kAugmentationSettings{.title = "Augmentation of your own images",
                                         .settings = {&kCrop, &kFlip, &kShift, &kErase},
                                         .why_idle = unless_descending};

Augmentation augmentation_of(const Settings& settings) {
  return {.flip = settings[kFlip],
          .shift = static_cast<float>(settings[kShift]),
          .erase = static_cast<float>(settings[kErase])};
}

const SourceEntry kImageFiles{
    .settings = {&kReadingSettings, &kAugmentationSettings, &kShortcutSettings},
    .defaults =
        [](const Settings&) {
          return Overrides{{"select", "accuracy"}};
        },
    .survey = [](const Settings& settings, const OpenRequest& request,
                 DataContext& context) { return std::make_unique<OwnImages>(settings, request, context); },
    .difference = fingerprint_difference,
    .refusal = "needs --data",
    .figures_help =
        "A group is a label with its attributes. A <b>worst group</b> far below the <b>accuracy</b> is the mark of a "
        "shortcut.",
    .validation_labels = "validation labels"};

}  // namespace infoflow

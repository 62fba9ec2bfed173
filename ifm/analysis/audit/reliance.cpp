#include "ifm/analysis/audit/reliance.h"

#include <algorithm>
#include <unordered_map>

#include "ifm/analysis/audit/scene_masks.h"
#include "ifm/analysis/inference.h"
#include "ifm/analysis/predictor.h"
#include "ifm/data/own_images.h"
#include "ifm/data/stored_images.h"
#include "ifm/run/config_file.h"

namespace infoflow::audit {
namespace {

// Each edit takes a pass of the whole model.
constexpr int kEditedImages = 100, kEditedFindings = 3;
constexpr int kImagesAtOnce = 10;

// The audit's backbone and split are not the run's.
Overrides for_run(const Path& folder, Overrides chosen) {
  require<UsageError>(!read_run_settings(folder)[kData].empty(),
                      "{} was trained on composed digits, and --run needs a run that was trained with --data",
                      folder.string());
  for (const AnySetting* setting : kModelSettings.settings) chosen.erase(setting->name);
  for (const char* name : {"size", "split-seed", "keep-together"}) chosen.erase(name);
  return chosen;
}

// A run's guesses for a few images, as they are and with a cue edited.
class Trial {
 public:
  Trial(const StoredRun& run, const Collection& collection, std::vector<int> items, const Watch& watch)
      : predictor_(run, {}), collection_(collection), items_(std::move(items)), watch_(watch) {
    for (const int item : items_) images_.push_back(load(item));
    unedited_ = guesses("Guessing", [&](int row) { return images_[row]; });
  }

  void edit(const Finding& finding, const Measurements& measurements, Reliance& reliance) const {
    const Edit edit = finding.cue.kind.edit;
    const std::vector<Mask> masks = masks_for(finding.cue);
    const auto canvas = [&](int row) { return Canvas{.image = images_[row], .mask = masks[row]}; };
    const Floor floor = floor_of(measurements);
    reliance.changed_when_hidden =
        changes("Hiding the " + finding.cue.kind.name, [&](int row) { return hidden(edit, canvas(row), floor); });
    const std::vector<int> donors = donors_for(finding.cue.values);
    if (!can_swap(edit) || donors.empty()) return;
    reliance.changed_when_swapped = changes("Swapping the " + finding.cue.kind.name,
                                            [&](int row) { return swapped(edit, canvas(row), canvas(donors[row])); });
  }

 private:
  using ImageAt = std::function<Image(int row)>;

  // A JPEG that is far larger than the run can see comes smaller.
  Image load(int item) const {
    const Preprocessing& input = predictor_.schema().input;
    return read_image(collection_.path_of(item), {.background = input.background,
                                                  .deep_black = input.deep_black,
                                                  .deep_white = input.deep_white,
                                                  .least_side = 2 * input.resize});
  }

  std::vector<int> guesses(const std::string& work, const ImageAt& image_at) const {
    std::vector<int> classes;
    const int count = static_cast<int>(items_.size());
    for (int first = 0; first < count; first += kImagesAtOnce) {
      watch_.poll();
      std::vector<Image> images;
      for (int row = first; row < std::min(count, first + kImagesAtOnce); ++row) images.push_back(image_at(row));
      predictor_.predict_images(images, [&](const Prediction& prediction) {
        const std::vector<double>& all = prediction.probabilities;
        classes.push_back(static_cast<int>(std::ranges::max_element(all) - all.begin()));
      });
      watch_.progress(work, classes.size(), count);
    }
    return classes;
  }

  Proportion changes(const std::string& work, const ImageAt& image_at) const {
    const std::vector<int> edited = guesses(work, image_at);
    Proportion changed;
    for (std::size_t row = 0; row < edited.size(); ++row) changed.add(edited[row] != unedited_[row]);
    return changed;
  }

  std::vector<Mask> masks_for(const Cue& cue) const {
    if (cue.kind.edit == Edit::scene) return scene_masks(collection_, items_, watch_);
    return std::vector(items_.size(),
                       cue.place ? Mask{.side = Thumbnail::kSide, .cells = cue.place->mask} : border_mask());
  }

  // For each row, the next whose value is another. Empty if all have the same.
  std::vector<int> donors_for(const Values& values) const {
    const int count = static_cast<int>(items_.size());
    std::vector<int> donors;
    for (int row = 0; row < count; ++row) {
      int step = 1;
      while (step < count && values.of_item[items_[(row + step) % count]] == values.of_item[items_[row]]) ++step;
      if (step == count) return {};
      donors.push_back((row + step) % count);
    }
    return donors;
  }

  Floor floor_of(const Measurements& measurements) const {
    Floor floor{.side = kLargestSize, .view_side = collection_.view_side()};
    for (const int item : items_) {
      const FileFacts& file = measurements.files[item];
      if (file.quality > 0) floor.quality = std::min(floor.quality, file.quality);
      floor.side = std::min({floor.side, file.height, file.width});
    }
    return floor;
  }

  Predictor predictor_;
  const Collection& collection_;
  std::vector<int> items_;
  const Watch& watch_;
  std::vector<Image> images_;
  std::vector<int> unedited_;
};

}  // namespace

AuditedRun::AuditedRun(const Path& folder, const Overrides& chosen, DataContext& context)
    : run_(folder, for_run(folder, chosen)), name_(std::filesystem::canonical(folder).filename()) {
  const Provenance provenance = run_.provenance(context);
  const ImageSurvey survey(
      image_set_request(run_.settings(), {.purpose = Purpose::test, .run = &provenance}, context.watch));
  set_ = load_image_set(survey, provenance.trained.schema.input, &provenance.trained);
}

std::vector<AuditedRun::Verdict> AuditedRun::verdicts(const Collection& collection, const Watch& watch) const {
  std::unordered_map<std::string, int> items;
  for (int item = 0; item < collection.size(); ++item) items.emplace(collection.path_of(item), item);
  const std::unique_ptr<Dataset> data = make_stored_images(set_, 0, run_.target());
  const Network network = run_.network(run_.read(run_.default_weights()), data->schema());
  std::vector<Verdict> all;
  Inference(network, *data, run_.settings(), watch).for_each_batch({.part = Part::test}, [&](const Inferred& rows) {
    for (int row = 0; row < std::ssize(rows.ids); ++row) {
      const auto found = items.find(set_.path_of(set_.part(Part::test)[rows.ids[row]].record));
      if (found == items.end()) continue;
      all.push_back({.item = found->second, .is_right = likeliest(rows.logits[0].row(row)) == rows.labels[row]});
    }
  });
  require(!all.empty(), "{} is tested on none of the audit's images: give the flags with which it read its data",
          name_);
  return all;
}

RunSummary AuditedRun::test(const Collection& collection, const Measurements& measurements,
                            std::vector<Finding>& findings, const Watch& watch) const {
  const std::vector<Verdict> all = verdicts(collection, watch);
  RunSummary summary{.name = name_, .weights = run_.default_weights()};
  std::vector<int> sample;
  for (const Verdict& verdict : all) {
    summary.accuracy.add(verdict.is_right);
    if (sample.size() < kEditedImages) sample.push_back(verdict.item);
  }
  std::optional<Trial> trial;
  int edited = 0;
  for (Finding& finding : findings) {
    Reliance& reliance = finding.reliance.emplace();
    for (const Verdict& verdict : all) {
      (finding.agrees[verdict.item] ? reliance.where_agrees : reliance.where_disagrees).add(verdict.is_right);
    }
    if (finding.cue.kind.edit == Edit::none || edited == kEditedFindings) continue;
    if (!trial) trial.emplace(run_, collection, sample, watch);
    trial->edit(finding, measurements, reliance);
    ++edited;
  }
  return summary;
}

}  // namespace infoflow::audit

// Where examples come from. Each source's file declares its settings and one SourceEntry, which source.cpp lists.
#pragma once

#include <any>

#include "ifm/data/dataset.h"
#include "ifm/data/files/image_set.h"
#include "ifm/settings/setting.h"
#include "ifm/watch.h"

namespace infoflow {

// What a series of runs in one process shares.
struct DataContext {
  Watch watch;
  std::any kept;  // whatever a source wants to find again, so as not to read it twice
};

// What a run's defaults follow.
struct DataFacts {
  bool natural = false;  // people's own images, and not the digits that the methods' own recipes were tuned on
  int side = 32;         // the median of the shorter sides
  int training_images = 0;
};

// The stored run that data is opened for.
struct Provenance {
  TrainedOn trained;
  int rules = 2;  // by which it read its data
};

struct OpenRequest {
  Purpose purpose = Purpose::train;
  const Provenance* run = nullptr;
  std::vector<Identity> seen_before;  // by the weights that a new run starts from
};

// Data that has had a quick look, and is not loaded yet.
class Source {
 public:
  virtual ~Source() = default;

  // The count of training images is a guess.
  virtual DataFacts facts() const = 0;
  virtual std::unique_ptr<Dataset> open(const Settings& settings, const Target& target) const = 0;
};

struct SourceEntry {
  std::vector<const SettingGroup*> settings;
  std::function<Overrides(const Settings&)> defaults;
  std::function<std::unique_ptr<Source>(const Settings&, const OpenRequest&, DataContext&)> survey;
  // What has changed between two fingerprints, in words.
  std::function<std::string(const std::string& then, const std::string& now)> difference;
  std::string refusal;            // of its settings where it is not the source, as in "--size needs --data"
  std::string figures_help;       // in HTML, for the report
  std::string validation_labels;  // what selection has used, as in "Selected with ..."
};

extern const SourceEntry kComposedDigits, kImageFiles;
extern const Setting<std::string> kData;
extern const Setting<int> kSize;
extern const Setting<bool> kFlip;
// Those that change how a training image looks from epoch to epoch.
extern const SettingGroup kAugmentationSettings;
Augmentation augmentation_of(const Settings& settings);

std::vector<const SourceEntry*> all_sources();
const SourceEntry& source_of(const Settings& settings);

// For settings that are already resolved.
std::unique_ptr<Dataset> open_dataset(const Settings& settings, const Target& target, DataContext& context,
                                      const OpenRequest& request = {});
// Throws, with the difference, unless the run in `folder` has this data's fingerprint.
void require_same_data(const Dataset& data, const Settings& settings, const std::string& fingerprint,
                       const Path& folder);

}  // namespace infoflow

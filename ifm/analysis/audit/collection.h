// The images under audit, with a frozen backbone's features of each.
#pragma once

#include "ifm/analysis/feature_table.h"
#include "ifm/data/image.h"
#include "ifm/data/source.h"
#include "ifm/network.h"

namespace infoflow::audit {

struct Item {
  int record = 0;    // its place in the listing
  std::string name;  // its path from the data's root
  int label = 0;
  Part part = Part::train;
  int family = kUnknown;  // such as its patient
  std::uint64_t pixels = 0;
};

const char* part_name(Part part);

class Collection {
 public:
  // `chosen` names the data as for training, and may name another backbone.
  Collection(const Overrides& chosen, const Watch& watch);

  const Settings& settings() const { return settings_; }
  const ImageSurvey& survey() const { return survey_; }
  const Preprocessing& input() const { return set_.schema.input; }
  const Names& classes() const { return set_.schema.label.values; }
  // What was read, for people.
  const Names& summary() const { return set_.summary; }
  const Network& backbone() const { return *backbone_; }
  Device device() const { return backbone_->target().device; }

  // Also the held-out images that repeat a training one, which training leaves out.
  const std::vector<Item>& items() const { return items_; }
  int size() const { return static_cast<int>(items_.size()); }
  // A row for each item. A backbone that has no attention gives the scenes no columns.
  const FeatureTable& features() const { return features_; }
  const FeatureTable& scenes() const { return scenes_; }

  // Any thread may call these.
  Path path_of(int item) const { return set_.path_of(items_[item].record); }
  // What the backbone sees.
  Image square(int item) const;
  // A square that is about as fine as the images are, within 32 to 224 pixels.
  Image view(int item) const;
  int view_side() const { return view_side_; }

 private:
  void embed(const Dataset& data, const Watch& watch);
  void add_repeats();
  void add_item(int record, Part part, std::uint64_t pixels);
  Image square_of_record(int record) const;

  ImageSurvey survey_;
  Settings settings_;
  ImageSet set_;
  int view_side_ = 0;
  std::unique_ptr<Network> backbone_;
  std::vector<Item> items_;
  FeatureTable features_, scenes_;
};

}  // namespace infoflow::audit

// The data set of --data. A quick survey lists its files, and loading then decodes and splits them.
#pragma once

#include <memory>

#include "ifm/data/files/request.h"
#include "ifm/data/schema.h"

namespace infoflow {

struct Listing;

// It decodes nothing.
class ImageSurvey {
 public:
  explicit ImageSurvey(ImageSetRequest request);

  int images() const;
  int classes() const;
  const std::vector<Attribute>& attributes() const;
  // Of the shorter sides, from the headers of a fair sample.
  int median_side() const;

  const ImageSetRequest& request() const { return request_; }
  const Listing& listing() const { return *listing_; }

 private:
  ImageSetRequest request_;
  std::shared_ptr<const Listing> listing_;
};

// What a stored run knows of the data that it was trained on.
struct TrainedOn {
  Schema schema;
  std::string fingerprint;
  Path source;
  std::vector<Identity> seen;  // what it trained and validated on, or nothing if it did not store that
  int unrecorded = 0;          // the size of a set that its weights have also seen, and whose identities are lost
};

struct StoredExample {
  int record = 0, label = 0, cue = 0;
  Identity identity;
};

struct ImageSet {
  Schema schema;  // its `input` is the preprocessing to store with a run
  // By Part. No validation image repeats a training one, and no test image repeats either.
  std::array<std::vector<StoredExample>, 3> parts;
  // Fills a record's 3 * resize * resize bytes, and decodes its file again if the cache is damaged. Any thread may
  // call.
  std::function<void(int record, std::span<std::uint8_t> pixels)> read;
  std::function<Path(int record)> path_of;

  std::string description;           // one line of UTF-8
  std::vector<std::string> summary;  // lines to show before training: the classes, the parts and all that was left out
  std::string fingerprint;           // changes with any file, label, part or group
  std::vector<LeftOut> left_out;
  int seen_left_out = 0;  // how many of those would have been tested, but repeat a training or validation image
  bool is_own = true;     // false if a run was given, and this is not the data that it was trained on

  const std::vector<StoredExample>& part(Part which) const { return parts[static_cast<int>(which)]; }
  // Of the training and validation images, for TrainedOn.
  std::vector<Identity> seen() const;
};

// With `trained`, the set takes that run's classes, matched by name, and its preprocessing in place of `wanted`.
// The run's own data keeps its split. Other data is tested on its test part or, if it names none, whole. An image that
// the run has seen is then left out of the validation and test parts.
ImageSet load_image_set(const ImageSurvey& survey, const Preprocessing& wanted, const TrainedOn* trained = nullptr);

// What has changed between two sets of image files, in words.
std::string fingerprint_difference(const std::string& then, const std::string& now);

}  // namespace infoflow

// Labelled images in three parts, of which a kernel on the device makes each batch.
#pragma once

#include "engine/step_counter.h"
#include "ifm/data/files/request.h"
#include "ifm/data/schema.h"
#include "kernels/batch_order.h"
#include "kernels/ranks.h"

namespace infoflow {

struct Split {
  Part part = Part::test;
  bool aligned = false;  // each image has its own class's shortcut, in a set that can arrange that

  auto operator<=>(const Split&) const = default;
};

// Its id is its place among its split's examples.
struct Example {
  int label = 0, cue = 0;
  Identity identity;
};

struct Batch {
  Tensor images;             // [batch, size, size, 3]
  Tensor features;           // in place of the images, where a frozen backbone has already seen them
  Tensor ids, labels, cues;  // i32
  Tensor weights;            // of each example in the loss; undefined if they are all 1
};

// An endless stream of batches, numbered by a step counter.
class Loader {
 public:
  virtual ~Loader() = default;

  virtual Batch batch(const StepCounter& counter) const = 0;
  // Must precede each run of `batch`'s kernel: a set that streams puts this step's images on the device.
  virtual void stage(int /*step*/) {}
};

// What training does to an image, beside the crops of its preprocessing.
struct Augmentation {
  bool flip = false;
  float shift = 0, erase = 0;  // as shares of the side

  bool changes_images() const { return flip || shift > 0 || erase > 0; }
};

// Which examples a loader gives, and how.
struct Stream {
  Split split;
  bool training = false;
  int batch = 0;
  kernels::BatchOrder order;
  Augmentation augmentation;
};

// One figure by which a set scores a model.
struct Measure {
  enum class Statistic : std::uint8_t { accuracy, mean_group, worst_group, as_in_training };

  std::string name;
  Statistic statistic = Statistic::accuracy;
  bool of_shortcut = false;  // the guess is scored against the first attribute, whose values stand for classes
  bool aligned = false;      // on the aligned split, and only in testing

  bool can_select() const { return !aligned && statistic != Statistic::as_in_training; }
};

struct DataInfo {
  Schema schema;
  std::array<int, 3> sizes{};  // by Part
  std::string description;
  std::string fingerprint;  // changes with any pixel, label or group
  std::vector<Measure> measures;
  bool groups_as_grid = false;  // every class meets every value of one attribute, so a table shows them best
  bool synthetic = false;
  bool redraws = false;          // a training image differs from epoch to epoch, even with no augmentation
  bool sorted_by_class = false;  // so a pass that ends early must mix the examples
  bool is_own = true;            // false if this is not the data that the run at hand was trained on

  std::vector<std::string> summary;  // what was read, for people
  std::vector<LeftOut> left_out;
  int seen_left_out = 0;       // images that are not tested, because the run has trained or validated on them
  std::vector<Identity> seen;  // those that must never be tested, once a run has trained on this set
};

class Dataset {
 public:
  virtual ~Dataset() = default;

  const Target& target() const { return target_; }
  const DataInfo& info() const { return info_; }
  const Schema& schema() const { return info_.schema; }
  int size(Part part) const { return info_.sizes[static_cast<int>(part)]; }
  // By id.
  virtual std::vector<Example> examples(const Split& split) const = 0;

  // A new order in each epoch, and fresh crops. The ranks take equal shares of each step's `batch` images.
  Stream training_stream(int batch, int seed, const kernels::Ranks& ranks = {}) const;
  // The same images in the same mixed order, whatever the seed. Past the end, it starts again.
  Stream fixed_stream(const Split& split, int batch) const;
  virtual std::unique_ptr<Loader> loader(const Stream& stream) const = 0;

 protected:
  explicit Dataset(Target target) : target_(std::move(target)) {}
  // With its ids, and room for the rest.
  Batch start_batch(const Stream& stream, const StepCounter& counter) const;

  Target target_;
  DataInfo info_;
};

}  // namespace infoflow

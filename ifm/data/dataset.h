// Labelled images in three parts, of which a kernel on the device makes each batch.
#pragma once

#include "engine/step_counter.h"
#include "ifm/data/files/image_set.h"
#include "ifm/settings.h"
#include "kernels/batch_order.h"
#include "kernels/ranks.h"

namespace infoflow {

struct Split {
  Part part = Part::test;
  bool aligned = false;  // in a composed set: each digit has its own class's shortcut
};

struct Batch {
  Tensor images;        // [batch, size, size, 3]
  Tensor labels, cues;  // i32
};

// An endless stream of batches, numbered by a step counter.
class Loader {
 public:
  virtual ~Loader() = default;

  virtual Batch batch(const StepCounter& counter) const = 0;
  // Must precede each run of `batch`'s kernel: a set that streams puts this step's images on the device.
  virtual void stage(int /*step*/) {}
};

class Dataset {
 public:
  virtual ~Dataset() = default;

  Device device() const { return target_.device; }
  const Schema& schema() const { return schema_; }
  int size(Part part) const { return sizes_[static_cast<int>(part)]; }
  bool is_synthetic() const { return fingerprint_ == kSyntheticFingerprint; }
  const std::string& description() const { return description_; }
  // Changes with any pixel or label.
  const std::string& fingerprint() const { return fingerprint_; }
  // Throws, with the difference, unless this is the data that the run in `folder` has the fingerprint of.
  void require_unchanged(const std::string& fingerprint, const Path& folder) const;

  // A new order in each epoch, and fresh crops. The ranks take equal shares of each step's `batch` images.
  std::unique_ptr<Loader> training_loader(int batch, int seed, const kernels::Ranks& ranks = {}) const;
  // The same images in the same mixed order, whatever the seed. Past the end, it starts again.
  std::unique_ptr<Loader> fixed_loader(const Split& split, int batch) const;

 protected:
  // The embedded set is drawn with the system's own sin and hypot, so a pixel may differ between machines.
  static constexpr const char* kSyntheticFingerprint = "synthetic";

  struct Stream {
    Split split;
    bool training;
    int batch;
    kernels::BatchOrder order;
  };

  explicit Dataset(Target target) : target_(std::move(target)) {}
  virtual std::unique_ptr<Loader> make_loader(const Stream& stream) const = 0;
  Batch empty_batch(int images) const;

  Target target_;
  Schema schema_;
  std::array<int, 3> sizes_{};  // by Part
  std::string description_, fingerprint_;
};

// What a series of runs in one process shares.
struct DataContext {
  // The shapes that were loaded last.
  struct Shapes {
    std::string source;
    Tensor pixels, labels;
    std::array<int, 3> sizes{};
    int classes = 0;
    std::uint32_t checksum = 0;
  } shapes;
  // Is told of slow work before it starts.
  std::function<void(const std::string&)> say = [](const std::string&) {};
};

// With `trained`, image files take that run's classes and preprocessing, and any but its own are only for testing.
std::unique_ptr<Dataset> open_dataset(const Settings& settings, const Target& target, DataContext& context,
                                      const TrainedOn* trained = nullptr);

}  // namespace infoflow

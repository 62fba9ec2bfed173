// shiftedMNIST: in training each digit has its own texture, and in validation and testing the texture is random.
// The shapes and textures live on the device, where a kernel composes each batch.
#pragma once

#include "engine/step_counter.h"
#include "ifm/data/sources.h"
#include "ifm/settings.h"

namespace infoflow {

enum class Part : std::uint8_t { train, validation, test };

struct Split {
  Part part = Part::test;
  bool aligned = false;  // each digit has its training texture
};

struct Batch {
  Tensor images;  // [batch, 32, 32, 3], in [-1, 1]
  Tensor labels;  // i32: the digit
  Tensor cues;    // i32: the texture's class
};

// Keeps the shapes that were loaded last, for a series of runs.
struct DataCache {
  std::string source;
  Tensor pixels, labels;
  std::array<int, 3> sizes{};  // by Part
  int classes = 0;
  std::uint32_t checksum = 0;
};

class Dataset {
 public:
  static constexpr int kSide = kShapeSide;

  Dataset(const Settings& settings, const Target& target, DataCache& cache);

  Device device() const { return device_; }
  int classes() const { return shapes_.classes; }
  int size(Part part) const { return shapes_.sizes[static_cast<int>(part)]; }
  bool is_synthetic() const { return shapes_.source.empty(); }
  const std::string& description() const { return description_; }
  // Changes with any pixel or label.
  const std::string& fingerprint() const { return fingerprint_; }

  // A new order in each epoch, and fresh crops in each step.
  Batch training_batch(int size, int seed, const StepCounter& counter) const;
  // The split's images in order, whatever the seed. Past the end, it starts again.
  Batch fixed_batch(const Split& split, int size, const StepCounter& cursor) const;

 private:
  Batch compose(const Split& split, kernels::RandomStream random, bool shuffled, int size,
                const StepCounter& counter) const;

  Device device_;
  DType dtype_;
  DataCache shapes_;
  Tensor textures_, texture_sizes_;
  std::string description_, fingerprint_;
};

}  // namespace infoflow

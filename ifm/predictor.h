// A trained model's guesses for image files. It needs the run's weights, and not its data.
#pragma once

#include "engine/program.h"
#include "ifm/open_run.h"

namespace infoflow {

// The logits for decoded squares, which are the rows of the u8 records[images, record_pitch].
Tensor classify_records(const Model& model, const Preprocessing& input, const Target& target, const Tensor& records);

struct Guess {
  std::string label;
  double probability;
};

struct Prediction {
  Path file;
  std::vector<Guess> guesses;  // the likeliest first
};

struct PredictOptions {
  std::string weights;  // empty for those that the run's first selection rule chose
  bool texture_head = false;
  int top = 1;
};

class Predictor {
 public:
  Predictor(const Path& folder, const Overrides& overrides, PredictOptions options);

  const Target& target() const { return target_; }
  const std::string& weights() const { return options_.weights; }
  // Calls `found` for each file that can be read, in order. Returns the errors of the others.
  std::vector<std::string> predict(const std::vector<Path>& files,
                                   const std::function<void(const Prediction&)>& found) const;

 private:
  std::vector<Guess> likeliest(std::span<const float> logits) const;

  PredictOptions options_;
  Settings settings_;
  Target target_;
  Schema schema_;
  std::unique_ptr<Model> model_;
};

}  // namespace infoflow

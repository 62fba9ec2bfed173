// A trained model's guesses for image files. It needs the run's weights, and not its data.
#pragma once

#include "ifm/analysis/pass.h"
#include "ifm/run/stored_run.h"

namespace infoflow {

struct Guess {
  std::string label;
  double probability = 0;
};

struct Prediction {
  Path file;
  std::vector<Guess> guesses;  // the likeliest first
};

struct PredictOptions {
  std::string weights;  // empty for those that the run's first selection rule chose
  std::string head;     // empty for the model's own
  int top = 1;
};

class Predictor {
 public:
  Predictor(const StoredRun& run, const PredictOptions& options);

  // Such as "best-accuracy" or "last.texture-head".
  const std::string& weights() const { return name_; }
  int step() const { return step_; }
  // Calls `found` for each file that can be read, in order. Returns the errors of the others.
  std::vector<std::string> predict(const std::vector<Path>& files,
                                   const std::function<void(const Prediction&)>& found) const;

 private:
  std::vector<Guess> likeliest(std::span<const float> logits) const;

  int top_, step_ = 0;
  bool use_graph_;
  std::string name_;
  std::size_t head_ = 0;  // among a pass's logits
  Schema schema_;
  std::unique_ptr<Network> network_;
};

// Decodes each batch's files when it is staged. One that cannot be read leaves its row as it was.
class FileLoader final : public Loader {
 public:
  FileLoader(std::span<const Path> files, int batch, const Preprocessing& input, const Target& target);

  Batch batch(const StepCounter& counter) const override;
  void stage(int step) override;

  // Of the staged batch.
  bool is_decoded(int row) const { return decoded_[row] != 0; }
  const std::vector<std::string>& errors() const { return errors_; }

 private:
  std::span<const Path> files_;
  Preprocessing input_;
  DType dtype_;
  Tensor records_;
  std::vector<std::uint8_t> bytes_, decoded_;
  std::vector<std::string> errors_;
};

}  // namespace infoflow

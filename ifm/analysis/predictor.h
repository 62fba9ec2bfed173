// A trained model's guesses for images, in files or in memory. It needs the run's weights, and not its data.
#pragma once

#include "ifm/analysis/pass.h"
#include "ifm/analysis/square_loader.h"
#include "ifm/run/stored_run.h"

namespace infoflow {

struct Guess {
  std::string label;
  double probability = 0;
};

struct Prediction {
  int index = 0;                      // among the inputs
  Path file;                          // empty for an image in memory
  std::vector<Guess> guesses;         // the `top` likeliest, from the first on
  std::vector<double> probabilities;  // of every class, in the schema's order
  std::vector<float> embedding;       // what the head reads or, in a model with no head, its last map
};

struct PredictOptions {
  std::string weights;  // empty for those that the run's first selection rule chose
  std::string head;     // empty for the model's own
  int top = 1;
};

// One thread at a time may use it.
class Predictor {
 public:
  using Found = std::function<void(const Prediction&)>;

  Predictor(const StoredRun& run, const PredictOptions& options);

  // Such as "best-accuracy" or "last.texture-head".
  const std::string& weights() const { return name_; }
  int step() const { return step_; }
  // The classes are `schema().label.values`.
  const Schema& schema() const { return schema_; }
  int embedding_size() const;

  // Calls `found` for each file that can be read, in order. Returns the errors of the others.
  std::vector<std::string> predict(const std::vector<Path>& files, const Found& found) const;
  // The same for upright RGB images of any size, which are fitted as a file's pixels are.
  void predict_images(std::span<const Image> images, const Found& found) const;

 private:
  // Recording takes longer than a small batch does, so the last pass is kept.
  struct Recorded {
    int batch = 0;
    SquareLoader* loader = nullptr;
    std::unique_ptr<Pass> pass;
  };

  const Recorded& recorded_for(int images) const;
  // `square_at` runs on all threads. Returns the errors that it threw.
  std::vector<std::string> run(int count, const std::function<Image(int)>& square_at,
                               const std::function<void(Prediction&)>& found) const;
  Prediction prediction_of(const Inferred& rows, int row) const;

  int top_, step_ = 0;
  bool use_graph_;
  std::string name_;
  std::size_t head_ = 0;  // among a pass's logits
  Schema schema_;
  std::unique_ptr<Network> network_;
  mutable Recorded recorded_;
};

}  // namespace infoflow

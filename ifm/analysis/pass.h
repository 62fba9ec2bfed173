// The one way to run a network over examples. Scoring, probing, prediction and the methods' phases all read it.
#pragma once

#include "engine/program.h"
#include "ifm/analysis/feature_table.h"
#include "ifm/network.h"

namespace infoflow {

// What a pass yields beside the logits.
struct Wanted {
  bool features = false;  // what the head reads and, if the model tells them apart, the scene's
  std::vector<int> taps;  // each averaged over a coarse grid. The last is what the head reads, if there is one
};

// A row for each example, on the host. What was not wanted, or what the loader does not know, is empty.
struct Inferred {
  std::vector<int> ids, labels, cues;
  std::vector<FeatureTable> logits;  // of the model's own head, then of each further one
  FeatureTable features, scenes;
  std::vector<FeatureTable> taps;

  void append(const Inferred& more);
};

// The size of the nearly equal batches in which a network should take `images` when it only runs forward.
int inference_batch(Device device, int side, int images);

// It is recorded once, and reads the network's weights as they are at each run, but for frozen ones.
class Pass {
 public:
  struct Options {
    int examples = 0, batch = 0;
    Wanted wanted;
    bool use_graph = false;
  };

  Pass(const Network& network, std::unique_ptr<Loader> loader, const Options& options);

  int batches() const { return ceil_div(examples_, batch_); }
  // The columns of all that was wanted.
  int width() const;
  Inferred run(int batch);
  Program& program() { return program_; }

 private:
  void record(const Network& network, const Wanted& wanted);

  int examples_, batch_;
  std::unique_ptr<Loader> loader_;
  StepCounter cursor_;
  Tensor ids_, labels_, cues_, features_, scenes_;
  std::vector<Tensor> logits_, taps_;
  Program program_;
};

}  // namespace infoflow

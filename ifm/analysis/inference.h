// A network's passes over a data set. Where its backbone is fixed, that sees each image once, ever.
#pragma once

#include <optional>

#include "ifm/analysis/pass.h"
#include "ifm/watch.h"

namespace infoflow {

// A row for each example of a split, by id.
struct Embedded {
  std::vector<Example> examples;
  FeatureTable features;  // what the head reads
  FeatureTable scenes;    // of what surrounds the subject; with no columns if the model does not tell

  std::vector<int> labels() const;
};

class Inference {
 public:
  // A fixed backbone must not change while this lives.
  Inference(const Network& network, const Dataset& data, Settings settings, const Watch& watch)
      : network_(network), data_(data), settings_(std::move(settings)), watch_(watch) {}

  const Network& network() const { return network_; }
  const Dataset& data() const { return data_; }

  // Gives `use` each batch of the split, with the logits of the weights as they are now.
  void for_each_batch(const Split& split, const std::function<void(const Inferred&)>& use);
  // The taps of at most so many examples, or fewer if their values would pass `most_values`.
  Inferred taps(const Split& split, const std::vector<int>& taps, int most_examples, int most_values);
  // A backbone that trains is run again at each call, which ends the last result for that split.
  const Embedded& embed(const Split& split);
  // Its batches have features in place of images, if the backbone is fixed and the images are the same in each epoch.
  std::unique_ptr<Loader> loader(const Stream& stream);

 private:
  int batch_for(const Split& split) const;
  Embedded compute(const Split& split);

  const Network& network_;
  const Dataset& data_;
  Settings settings_;
  const Watch& watch_;
  std::optional<std::uint64_t> key_;
  std::map<Split, Embedded> embedded_;
  std::map<Split, std::unique_ptr<Pass>> passes_;
};

}  // namespace infoflow

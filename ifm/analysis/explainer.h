// Where in an image a stored model finds a class. It runs on the CPU, which for few images is quicker than starting
// cuDNN.
#pragma once

#include "ifm/data/image.h"
#include "ifm/run/stored_run.h"

namespace infoflow {

// In fp32, if it was on a GPU.
StoredRun on_the_cpu(const StoredRun& run);

class Explainer {
 public:
  struct Question {
    Image square;  // all have one side, from the model's `size` to its `resize`, and their middle is seen
    int label = 0;
  };

  // `weights` may name a further head, as "last.plain-head" does.
  Explainer(const StoredRun& run, const std::string& weights);

  const Schema& schema() const { return schema_; }

  // For each question, a grid [rows, columns] over what the model sees: how much each place raises the label's logit
  // above the mean logit. A transformer's patches meet the head's weights for their mean. Most other models'
  // activations are multiplied by their gradient, at the deepest tap of at least 7 by 7, which for a head on the last
  // map's mean is the same thing.
  std::vector<HostTensor> activation_maps(std::span<const Question> questions) const;
  // The length of that gradient at each pixel.
  std::vector<HostTensor> saliency(std::span<const Question> questions) const;

 private:
  // Of a batch of images, and the factor that each logit of each has.
  using Mapping = Tensor (Explainer::*)(const Tensor& images, const Tensor& contrasts) const;

  std::vector<HostTensor> in_batches(std::span<const Question> questions, Mapping mapping) const;
  Tensor by_patches(const Tensor& images, const Tensor& contrasts) const;
  Tensor by_gradient(const Tensor& images, const Tensor& contrasts) const;
  Tensor by_pixels(const Tensor& images, const Tensor& contrasts) const;
  void send_back(const ModelOutput& output, const Tensor& contrasts) const;

  StoredRun run_;
  WeightsName name_;
  Schema schema_;
  Network network_;
};

// Each image's part of maps [images, rows, columns, ...].
std::vector<HostTensor> split_by_image(const Tensor& maps);

}  // namespace infoflow

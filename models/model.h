// A classifier that also shows its feature maps.
#pragma once

#include <memory>

#include "engine/layers.h"

namespace infoflow {

struct TapInfo {
  std::string name;
  int channels = 0;
};

struct ModelOutput {
  Tensor logits;             // [images, classes]
  std::vector<Tensor> taps;  // in the order of Model::taps()
  Tensor features;           // what the model's linear head reads, if it has one
  Tensor scene;              // [images, channels], from a transformer only: the patches that it attends to least
  // From a BijectiveModel only, in fp32.
  Tensor latent;           // [images, values], which starts with the logits
  Tensor log_determinant;  // of one image's Jacobian; the same for all
};

struct ForwardOptions {
  bool training = false;
};

class Model : public Module {
 public:
  // `images` is [images, height, width, 3].
  virtual ModelOutput forward(const Tensor& images, const ForwardOptions& options) const = 0;
  // From the input to the deepest.
  const std::vector<TapInfo>& taps() const { return taps_; }

  std::vector<std::string> tap_names() const;
  // One for each tap that has parameters, under the tap's name, and then "head" if there is a linear head.
  const std::vector<ParameterGroup>& groups() const { return groups_; }
  // The head's logits for `ModelOutput::features`.
  Tensor classify(const Tensor& features) const;
  // Null if the logits do not come from a linear layer.
  const Linear* head() const { return head_.get(); }
  const std::string& head_name() const { return head_name_; }
  // Rewrites another framework's weights where this model keeps them differently.
  virtual void adopt(TensorMap& /*weights*/) const {}

 protected:
  // Comes last. Parameters that were added after the last tap, such as a final norm's, join that tap's group.
  void add_head(const std::string& name, Initializer& initializer, const Shape& features, int classes);
  // Sets the output's features and logits.
  void classify(const Tensor& features, ModelOutput& output) const;
  // The parameters that were added since the tap before become this tap's group.
  void add_tap(const std::string& name, int channels);

 private:
  void group_new_parameters(const std::string& name);

  std::vector<ParameterGroup> groups_;
  std::size_t grouped_ = 0;  // parameters
  std::vector<TapInfo> taps_;
  std::unique_ptr<Linear> head_;
  std::string head_name_;
};

class BijectiveModel : public Model {
 public:
  // The images that have this latent.
  virtual Tensor invert(const Tensor& latent) const = 0;
};

struct ModelOptions {
  int side = 32;  // of the square images
  int classes = 10;
  int width = 0, depth = 0;  // zero for the model's own
  DType dtype = DType::f32;  // of activations
  // What a transformer's head reads beside the class token: the mean of the patches that this token attends to most
  // ("subject", or empty), or of all ("mean").
  std::string pooling;
};

std::vector<std::string> model_names();
std::unique_ptr<Model> make_model(const std::string& name, Initializer& initializer, const ModelOptions& options);

}  // namespace infoflow

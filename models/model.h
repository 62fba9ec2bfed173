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

 protected:
  void add_tap(const std::string& name, int channels) { taps_.push_back({name, channels}); }

 private:
  std::vector<TapInfo> taps_;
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
};

std::vector<std::string> model_names();
std::unique_ptr<Model> make_model(const std::string& name, Initializer& initializer, const ModelOptions& options);

}  // namespace infoflow

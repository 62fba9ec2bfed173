// A model with the further heads of its method: all that a run's weights files hold.
#pragma once

#include <deque>

#include "ifm/data/dataset.h"
#include "ifm/settings/setting.h"
#include "models/model.h"
#include "models/traits.h"

namespace infoflow {

extern const Setting<std::string> kModel, kInit, kFreeze;
extern const Setting<int> kWidth, kDepth;
extern const SettingGroup kModelSettings;

// A second linear head on the features that the model's own head reads.
struct HeadInfo {
  enum class Reads : std::uint8_t {
    label,    // it is tested beside the model's own, for comparison
    shortcut  // it stands in for the model's own, where a guess is scored against the shortcut
  };

  std::string name, help;
  Reads reads = Reads::label;

  // Follows the name of its weights, in its file's name: "last.texture-head".
  std::string suffix() const { return fmt::format(".{}-head", name); }
};

struct LinearHead;

class Network {
 public:
  struct Head {
    HeadInfo info;
    std::unique_ptr<Linear> layer;
  };

  // With random weights, none of them frozen yet.
  Network(const Settings& settings, const Schema& schema, const std::vector<HeadInfo>& heads, const Target& target);

  const Target& target() const { return target_; }
  const Model& model() const { return *model_; }
  const std::vector<Head>& heads() const { return heads_; }
  // The model's own, if the name is empty.
  const Linear& head(const std::string& name = "") const;
  void set_head(const LinearHead& fitted, const std::string& name = "") const;
  // Has drawn the further heads, and goes on to whatever else a method learns.
  Initializer& method_initializer() { return method_initializer_; }

  // With a batch of features, it has only those and the logits.
  ModelOutput forward(const Batch& batch, const ForwardOptions& options = {}) const;

  // The groups of parameters that --freeze leaves to train.
  const std::vector<ParameterGroup>& trainable() const { return trainable_; }
  // Whether only heads train, so that an image's features never change.
  bool has_fixed_backbone() const { return has_fixed_backbone_; }
  // Freezes all other groups. Steps that are recorded afterwards skip their backward pass.
  void apply_freeze() const;

  // The model's tensors, then each further head's, under "NAME-head." and the names of the model's own head.
  std::vector<NamedTensor> weights() const;
  // The same without those that --freeze fixes.
  std::vector<NamedTensor> changing_weights() const { return without_frozen(weights()); }
  std::vector<NamedTensor> without_frozen(std::vector<NamedTensor> tensors) const;

 private:
  Target target_;
  std::unique_ptr<Model> model_;
  Initializer method_initializer_;
  std::vector<Head> heads_;
  std::vector<ParameterGroup> trainable_;
  std::vector<NamedTensor> frozen_;
  bool has_fixed_backbone_;
};

// Whether the run starts from weights that were trained before.
bool is_pretrained(const Settings& settings);

}  // namespace infoflow

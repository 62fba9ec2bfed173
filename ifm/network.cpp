#include "ifm/network.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "ifm/analysis/linear_fit.h"
#include "ifm/settings/descent.h"

namespace infoflow {

const Setting<std::string> kModel({.name = "model", .help = "The network", .fallback = "cnn4", .choices = model_names});
const Setting<std::string> kInit(
    {.name = "init",
     .help = "The weights to start from: a safetensors file, hf:OWNER/NAME or none. They bring gentler defaults",
     .is_path = true});
const Setting<std::string> kFreeze({.name = "freeze",
                                    .help = "What does not train: none, all but the head, or the layers up to a tap",
                                    .fallback = "none"});

namespace {

WhyIdle unless_model_has(bool ModelTraits::*trait) {
  return [trait](const Settings& settings) {
    return model_traits(settings[kModel]).*trait ? "" : "--model is " + settings[kModel];
  };
}

const Setting<std::string> kPooling({.name = "pooling",
                                     .help = "Transformers: what the head reads beside the class token. That is the "
                                             "patches that it attends to most, or the mean of all",
                                     .fallback = "subject",
                                     .choices = one_of({"subject", "mean"}),
                                     .why_idle = unless_model_has(&ModelTraits::has_pooling)});

std::unique_ptr<Model> make_model(const Settings& settings, const Schema& schema, const Target& target) {
  Initializer initializer(target.device, random_stream(settings[kSeed], "model"));
  return make_model(settings[kModel], initializer,
                    {.side = schema.input.size,
                     .classes = schema.classes(),
                     .width = settings[kWidth],
                     .depth = settings[kDepth],
                     .dtype = target.dtype,
                     .pooling = settings.has(kPooling) ? settings[kPooling] : ""});
}

// How many of the model's groups, from the input on.
std::size_t count_frozen(const Model& model, const std::string& freeze) {
  if (freeze == "none") return 0;
  Names layers;
  for (const ParameterGroup& group : model.groups()) layers.push_back(group.name);
  layers.pop_back();  // the head or, without one, what gives the logits
  require<UsageError>(freeze != "all" || model.head() != nullptr,
                      "--freeze all would leave nothing to train, since this model has no linear head");
  if (freeze == "all") return layers.size();
  const auto last = std::ranges::find(layers, freeze);
  require<UsageError>(last != layers.end(), "--freeze must be none, all or one of {}, not '{}'",
                      fmt::join(layers, ", "), freeze);
  return last - layers.begin() + 1;
}

}  // namespace

const Setting<int> kWidth(
    {.name = "width",
     .help = "Channels of the first block, of fi-revnet's couplings or of a token; 0 for the model's own",
     .fallback = "0",
     .most = 2048});
const Setting<int> kDepth(
    {.name = "depth",
     .help = "Couplings in each level of fi-revnet, or a transformer's blocks; 0 for the model's own",
     .fallback = "0",
     .most = 64,
     .why_idle = unless_model_has(&ModelTraits::has_depth)});

const SettingGroup kModelSettings{.title = "Model",
                                  .settings = {&kModel, &kInit, &kFreeze, &kWidth, &kDepth, &kPooling}};

bool is_pretrained(const Settings& settings) { return !settings[kInit].empty() && settings[kInit] != "none"; }

Network::Network(const Settings& settings, const Schema& schema, const std::vector<HeadInfo>& heads,
                 const Target& target)
    : target_(target),
      model_(make_model(settings, schema, target)),
      method_initializer_(target.device, random_stream(settings[kSeed], "method")) {
  for (const HeadInfo& info : heads) {
    require<UsageError>(model_->head() != nullptr, "this method needs a model with a linear head, which {} lacks",
                        settings[kModel]);
    heads_.push_back(
        {.info = info, .layer = std::make_unique<Linear>(method_initializer_, head().inputs(), schema.classes())});
  }
  const std::vector<ParameterGroup>& groups = model_->groups();
  const auto first_trainable = groups.begin() + static_cast<int>(count_frozen(*model_, settings[kFreeze]));
  for (const ParameterGroup& group : std::span(groups.begin(), first_trainable)) {
    frozen_.insert(frozen_.end(), group.parameters.begin(), group.parameters.end());
  }
  trainable_.assign(first_trainable, groups.end());
  has_fixed_backbone_ = model_->head() != nullptr && trainable_.size() == 1;
}

const Linear& Network::head(const std::string& name) const {
  if (name.empty()) {
    require<UsageError>(model_->head() != nullptr, "this model has no linear head to fit");
    return *model_->head();
  }
  const auto found = std::ranges::find(heads_, name, [](const Head& each) { return each.info.name; });
  require<UsageError>(found != heads_.end(), "this run has no {} head", name);
  return *found->layer;
}

void Network::set_head(const LinearHead& fitted, const std::string& name) const {
  head(name).weight.assign(fitted.weight);
  head(name).bias.assign(fitted.bias);
}

ModelOutput Network::forward(const Batch& batch, const ForwardOptions& options) const {
  if (!batch.features) return model_->forward(batch.images, options);
  Shape shape = head().inputs();
  shape.insert(shape.begin(), -1);
  const Tensor features = cast(batch.features, target_.dtype).reshape(shape);
  return {.logits = model_->classify(features), .features = features};
}

void Network::apply_freeze() const { freeze(frozen_, target_.dtype); }

std::vector<NamedTensor> Network::weights() const {
  std::vector<NamedTensor> all = model_->tensors();
  for (const auto& [info, layer] : heads_) {
    std::ranges::copy(with_prefix(fmt::format("{}-head.{}.", info.name, model_->head_name()), layer->tensors()),
                      std::back_inserter(all));
  }
  return all;
}

std::vector<NamedTensor> Network::without_frozen(std::vector<NamedTensor> tensors) const {
  std::erase_if(tensors, [&](const NamedTensor& each) {
    return std::ranges::count(frozen_, each.tensor, &NamedTensor::tensor) > 0;
  });
  return tensors;
}

}  // namespace infoflow

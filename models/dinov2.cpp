// DINOv2 (Oquab and others, 2023): a vision transformer with layer scale. Its names are those of Hugging Face's
// Dinov2ForImageClassification. The residual stream is fp32 in every precision.
#include <numeric>

#include "engine/scope.h"
#include "engine/transformer_ops.h"
#include "models/dinov2_names.h"
#include "models/zoo.h"

namespace infoflow {
namespace {

constexpr int kPatch = 14;
constexpr int kStoredGrid = 37;  // of the position embeddings, which were trained at 518 pixels
constexpr int kDefaultDepth = 12;
constexpr int kHeadSize = 64;
constexpr int kWidthStep = 8;
constexpr int kExpansion = 4;
constexpr int kTaps = 4;
constexpr float kEpsilon = 1e-6F;
constexpr int kEmbeddingFanIn = 833;  // gives a deviation of 0.02
// The subject is one patch in ten, and the scene one in two.
constexpr int kPatchesPerSubject = 10, kPatchesPerScene = 2;

class LayerNorm : public Module {
 public:
  LayerNorm(const Initializer& initializer, int width)
      : weight_(initializer.constant({width}, 1.0F)), bias_(initializer.constant({width}, 0.0F)) {
    add_parameter({"weight", &weight_});
    add_parameter({"bias", &bias_});
  }
  Tensor operator()(const Tensor& x, DType dtype) const { return layer_norm(x, weight_, bias_, kEpsilon, dtype); }

 private:
  Tensor weight_, bias_;
};

class Embeddings : public Module {
 public:
  Embeddings(Initializer& initializer, int width)
      : class_token_(initializer.uniform({1, 1, width}, kEmbeddingFanIn)),
        positions_(initializer.uniform({1, 1 + kStoredGrid * kStoredGrid, width}, kEmbeddingFanIn)),
        mask_token_(initializer.constant({1, width}, 0.0F)),
        projection_(initializer, 3, width, {.height = kPatch, .width = kPatch, .stride = kPatch}, true) {
    add_parameter({"cls_token", &class_token_});
    add_parameter({"position_embeddings", &positions_});
    add_buffer({"mask_token", &mask_token_});
    add_child("patch_embeddings.projection", projection_);
  }

  // The class token, and then the patches row by row.
  Tensor operator()(const Tensor& images, const MapShape& grid) const {
    const Scope scope("embeddings");
    const Tensor rows = images.reshape({grid.images * grid.height, kPatch, grid.width, kPatch * 3});
    const Tensor pixels = permute(rows, {0, 2, 1, 3}).reshape({grid.images, grid.area(), -1});
    const Tensor patches = fused_linear(pixels, {{projection_.weight.reshape({grid.channels, -1}), projection_.bias}});
    const Tensor stored = slice(positions_, 1, 1, positions_.extent(1)).reshape({1, kStoredGrid, kStoredGrid, -1});
    const Tensor positions = resize_bicubic(stored, grid.height, grid.width).reshape({grid.area(), -1});
    const Tensor each_image = Tensor::zeros({grid.images, 1, 1}, DType::f32, images.device());
    return concatenate({class_token_ + slice(positions_, 1, 0, 1) + each_image, positions + patches}, 1);
  }

 private:
  Tensor class_token_, positions_;
  Tensor mask_token_;  // only pretraining reads it, but PyTorch's model expects it
  Conv2d projection_;
};

LinearWeights weights_of(const Linear& layer) { return {.weight = layer.weight, .bias = layer.bias}; }

class Block : public Module {
 public:
  Block(Initializer& initializer, int width)
      : heads_(width / std::gcd(width, kHeadSize)),
        norm1_(initializer, width),
        norm2_(initializer, width),
        query_(initializer, {width}, width),
        key_(initializer, {width}, width),
        value_(initializer, {width}, width),
        mix_(initializer, {width}, width),
        expand_(initializer, {width}, kExpansion * width),
        contract_(initializer, {kExpansion * width}, width),
        scale1_(initializer.constant({width}, 1.0F)),
        scale2_(initializer.constant({width}, 1.0F)) {
    add_child("norm1", norm1_);
    add_child("attention.q_proj", query_);
    add_child("attention.k_proj", key_);
    add_child("attention.v_proj", value_);
    add_child("attention.o_proj", mix_);
    add_parameter({"layer_scale1.lambda1", &scale1_});
    add_child("norm2", norm2_);
    add_child("mlp.fc1", expand_);
    add_child("mlp.fc2", contract_);
    add_parameter({"layer_scale2.lambda1", &scale2_});
  }

  Tensor operator()(const Tensor& x, DType dtype, Tensor* class_attention) const {
    const Tensor qkv = fused_linear(norm1_(x, dtype), {weights_of(query_), weights_of(key_), weights_of(value_)});
    const Tensor attended = attention(qkv, heads_, class_attention);
    const Tensor mixed = fused_linear(attended, {weights_of(mix_)}, {.scale = scale1_, .residual = x});
    const Tensor hidden = fused_linear(norm2_(mixed, dtype), {weights_of(expand_)}, {.gelu = true});
    return fused_linear(hidden, {weights_of(contract_)}, {.scale = scale2_, .residual = mixed});
  }

 private:
  int heads_;
  LayerNorm norm1_, norm2_;
  Linear query_, key_, value_, mix_, expand_, contract_;
  Tensor scale1_, scale2_;
};

// The mean of the map's patches whose places by `scores`, from the highest down, are in [begin, end).
Tensor mean_of_ranked(const Tensor& map, const Tensor& scores, int begin, int end) {
  const MapShape grid = map.map_shape();
  const Tensor mask = rank_mask(scores, begin, end).reshape({grid.images, grid.area(), 1});
  const Tensor total = sum(map.reshape({grid.images, grid.area(), grid.channels}) * mask, 1);
  return cast(affine(total, 1.0F / static_cast<float>(end - begin)), map.dtype()).reshape({grid.images, -1});
}

class Dinov2 final : public Model {
 public:
  Dinov2(Initializer& initializer, const ModelOptions& options, int width)
      : width_(width),
        pools_subject_(options.pooling != "mean"),
        embeddings_(initializer, width),
        norm_(initializer, width) {
    add_tap("input", 3);
    add_child("dinov2.embeddings", embeddings_);
    const int depth = options.depth > 0 ? options.depth : kDefaultDepth;
    const int stages = std::min(depth, kTaps);
    int count = 0;
    for (int stage = 1; stage <= stages; ++stage) {
      std::deque<Block>& blocks = stages_.emplace_back();
      for (; count < depth * stage / stages; ++count) {
        add_child(fmt::format("dinov2.encoder.layer.{}", count), blocks.emplace_back(initializer, width));
      }
      if (stage == stages) add_child("dinov2.layernorm", norm_);
      add_tap(fmt::format("block{}", count), width);
    }
    add_head("classifier", initializer, {2 * width}, options.classes);
  }

  ModelOutput forward(const Tensor& images, const ForwardOptions& /*options*/) const override {
    const MapShape grid = grid_of(images);
    const DType dtype = images.dtype();
    ModelOutput output{.taps = {images}};
    Tensor tokens = embeddings_(images, grid);
    Tensor class_attention;
    for (const std::deque<Block>& blocks : stages_) {
      const Scope scope(taps()[output.taps.size()].name);
      for (const Block& block : blocks) {
        tokens = block(tokens, dtype, &block == &stages_.back().back() ? &class_attention : nullptr);
      }
      if (&blocks == &stages_.back()) tokens = norm_(tokens, dtype);
      const Tensor patches = slice(cast(tokens, dtype), 1, 1, tokens.extent(1));
      output.taps.push_back(patches.reshape({grid.images, grid.height, grid.width, width_}));
    }
    classify(pool(tokens, class_attention, output), output);
    return output;
  }

  void adopt(TensorMap& weights) const override { rename_dinov2_weights(weights); }

 private:
  MapShape grid_of(const Tensor& images) const {
    const MapShape map = images.map_shape();
    require(map.height % kPatch == 0 && map.width % kPatch == 0 && map.channels == 3,
            "DINOv2 needs RGB images whose sides are multiples of {}, not {}", kPatch, to_string(images.shape()));
    return {.images = map.images, .height = map.height / kPatch, .width = map.width / kPatch, .channels = width_};
  }

  // Sets the output's scene, and returns the head's features.
  Tensor pool(const Tensor& tokens, const Tensor& class_attention, ModelOutput& output) const {
    const Scope scope("pooling");
    const Tensor& map = output.taps.back();
    const int patches = map.map_shape().area();
    const Tensor scores = slice(class_attention, 1, 1, 1 + patches);
    output.scene = mean_of_ranked(map, scores, patches - std::max(1, patches / kPatchesPerScene), patches);
    const Tensor pooled = pools_subject_ ? mean_of_ranked(map, scores, 0, std::max(1, patches / kPatchesPerSubject))
                                         : global_average_pool(map);
    return concatenate({slice(tokens, 1, 0, 1).reshape({-1, width_}), pooled}, 1);
  }

  int width_;
  bool pools_subject_;
  Embeddings embeddings_;
  std::deque<std::deque<Block>> stages_;  // each ends in a tap
  LayerNorm norm_;
};

}  // namespace

std::unique_ptr<Model> make_dinov2(Initializer& initializer, const ModelOptions& options, int own_width) {
  const int width = options.width > 0 ? options.width : own_width;
  const int below = options.side / kPatch * kPatch;
  require<UsageError>(options.side == below, "DINOv2 needs a --size that is a multiple of {}, such as {} or {}, not {}",
                      kPatch, below, below + kPatch, options.side);
  require<UsageError>(width % kWidthStep == 0, "DINOv2 needs a --width that is a multiple of {}, not {}", kWidthStep,
                      width);
  require<UsageError>(options.pooling.empty() || options.pooling == "subject" || options.pooling == "mean",
                      "DINOv2's pooling is 'subject' or 'mean', not '{}'", options.pooling);
  return std::make_unique<Dinov2>(initializer, options, width);
}

}  // namespace infoflow

// tests/peer/compare_vit.py checks the values against PyTorch's.
#include "engine/program.h"
#include "models/pretrained.h"
#include "tests/models/distinct_weights.h"
#include "tests/support.h"

namespace infoflow {
namespace {

const ModelOptions kTiny{.side = 70, .classes = 3, .width = 24, .depth = 2};

std::unique_ptr<Model> make(const ModelOptions& options, unsigned seed = 0, Device device = Device::cpu()) {
  Initializer initializer(device, {seed});
  return make_model("dinov2-small", initializer, options);
}

class Dinov2 : public DeviceTest {};
ON_EACH_DEVICE(Dinov2);

TEST_P(Dinov2, TheFusedPassAgreesWithTheOneThatTrains) {
  for (const DType dtype : {DType::f32, DType::bf16}) {
    ModelOptions options = kTiny;
    options.pooling = "mean";  // a rounding could change which patches are the subject
    const auto model = make(options, 0, device);
    const Tensor images = cast(normal({3, 70, 70, 3}), dtype);
    const std::vector<float> expected = model->forward(images, {}).features.to_floats();
    model->freeze(dtype);
    const NoGradient no_gradient;
    Tensor features;
    Program forward(device, [&] { features = model->forward(images, {}).features; });
    for (int run = 0; run < 3; ++run) {
      forward.run();
      EXPECT_LT(relative_error(features.to_floats(), expected), dtype == DType::f32 ? 1e-5 : 2e-2);
    }
  }
}

TEST_P(Dinov2, RandomWeightsLearn) {
  const auto model = make(kTiny, 0, device);
  const Tensor images = normal({3, 70, 70, 3});
  const Tensor labels = Tensor::from(std::vector{2, 0, 1}, {3}, device);
  float loss = 0.0F;
  for (int step = 0; step < 12; ++step) {
    const Tensor term = cross_entropy(model->forward(images, {.training = true}).logits, labels);
    loss = term.item();
    backward(term);
    for (const NamedTensor& parameter : model->parameters()) {
      const Tensor& weight = *parameter.tensor;
      ASSERT_TRUE(gradient_of(weight)) << parameter.name;
      weight.assign((weight.detach() - affine(gradient_of(weight), 0.1F)).to_floats());
      clear_gradient(weight);
    }
  }
  EXPECT_LT(loss, 0.2F);
}

TEST(Dinov2Model, AnImagesFeaturesDoNotDependOnItsBatch) {
  const auto model = make(kTiny);
  const NoGradient no_gradient;
  for (const DType dtype : {DType::f32, DType::bf16}) {
    const Tensor images = random_normal({}, {5, 70, 70, 3}, dtype);
    const ModelOutput all = model->forward(images, {});
    for (int image = 0; image < 5; ++image) {
      const ModelOutput alone = model->forward(slice(images, 0, image, image + 1), {});
      EXPECT_EQ(alone.features.to_floats(), slice(all.features, 0, image, image + 1).to_floats());
      EXPECT_EQ(alone.scene.to_floats(), slice(all.scene, 0, image, image + 1).to_floats());
    }
  }
}

TEST(Dinov2Model, TapsAreTokenMapsAfterEachQuarterOfTheBlocks) {
  EXPECT_THAT(make(kTiny)->tap_names(), testing::ElementsAre("input", "block1", "block2"));
  const auto model = make({.side = 42, .width = 8});
  EXPECT_THAT(model->tap_names(), testing::ElementsAre("input", "block3", "block6", "block9", "block12"));
  const ModelOutput output = model->forward(random_normal({}, {2, 42, 42, 3}, DType::bf16), {});
  ASSERT_EQ(output.taps.size(), 5);
  for (const Tensor& tap : std::span(output.taps).subspan(1)) {
    EXPECT_EQ(tap.shape(), (Shape{2, 3, 3, 8}));
    EXPECT_EQ(tap.dtype(), DType::bf16);
  }
  EXPECT_EQ(output.features.shape(), (Shape{2, 16}));
  EXPECT_EQ(output.scene.shape(), (Shape{2, 8}));
}

TEST(Dinov2Model, WrongOptionsAreRefusedByName) {
  EXPECT_THAT([] { make({.side = 64}); }, fails_with<UsageError>("--size that is a multiple of 14, such as 56 or 70"));
  EXPECT_THAT([] { make({.side = 28, .width = 12}); }, fails_with<UsageError>("--width that is a multiple of 8"));
  EXPECT_THAT([] { make({.side = 28, .pooling = "max"}); }, fails_with<UsageError>("not 'max'"));
}

class Dinov2Weights : public testing::Test {
 protected:
  // Our backbone's weights, under names rewritten by each replacement in turn.
  TensorMap backbone_as(const std::vector<std::pair<std::string, std::string>>& rewrites) const {
    TensorMap weights;
    for (const auto& [own_name, tensor] : own) {
      if (!own_name.starts_with("dinov2.")) continue;
      std::string name = own_name.substr(7);
      for (const auto& [ours, theirs] : rewrites) {
        if (const std::size_t at = name.find(ours); at != std::string::npos) name.replace(at, ours.size(), theirs);
      }
      weights[name] = tensor;
    }
    return weights;
  }

  void expect_to_load(const TensorMap& weights, bool has_head) const {
    write_file(folder / "file", encode_safetensors({weights}));
    const auto model = make(kTiny);
    EXPECT_EQ(load_pretrained(*model, folder / "file"), has_head);
    for (const auto& [name, tensor] : export_tensors(model->tensors())) {
      if (name.ends_with("mask_token")) continue;  // nothing reads it, and timm's files lack it
      EXPECT_EQ(tensor == own.at(name), has_head || !name.starts_with("classifier.")) << name;
    }
  }

  ScratchFolder folder;
  TensorMap own = distinct_weights(*make(kTiny, 1));
};

TEST_F(Dinov2Weights, OurOwnFileLoadsWithItsHead) { expect_to_load(own, true); }

TEST_F(Dinov2Weights, HuggingFacesFileLoads) {
  expect_to_load(backbone_as({{"q_proj", "attention.query"},
                              {"k_proj", "attention.key"},
                              {"v_proj", "attention.value"},
                              {"o_proj", "output.dense"}}),
                 false);
}

TEST_F(Dinov2Weights, TimmsFileLoads) {
  TensorMap weights = backbone_as({{"embeddings.patch_embeddings.projection", "patch_embed.proj"},
                                   {"embeddings.position_embeddings", "pos_embed"},
                                   {"embeddings.", ""},
                                   {"encoder.layer", "blocks"},
                                   {"attention.o_proj", "attn.proj"},
                                   {"layer_scale", "ls"},
                                   {"lambda1", "gamma"},
                                   {"layernorm", "norm"}});
  weights.erase("mask_token");
  for (int block = 0; block < kTiny.depth; ++block) {
    for (const char* kind : {"weight", "bias"}) {
      HostTensor& joined = weights[fmt::format("blocks.{}.attn.qkv.{}", block, kind)];
      for (const char part : {'q', 'k', 'v'}) {
        const auto taken = weights.extract(fmt::format("blocks.{}.attention.{}_proj.{}", block, part, kind));
        joined.shape = taken.mapped().shape;
        joined.values.insert(joined.values.end(), taken.mapped().values.begin(), taken.mapped().values.end());
      }
      joined.shape[0] *= 3;
    }
  }
  expect_to_load(weights, false);
}

}  // namespace
}  // namespace infoflow

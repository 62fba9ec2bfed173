#include "engine/program.h"
#include "models/model.h"
#include "tests/support.h"

namespace infoflow {
namespace {

std::unique_ptr<Model> make(const std::string& name, const ModelOptions& options, unsigned seed = 0) {
  Initializer initializer(Device::cpu(), {seed});
  return make_model(name, initializer, options);
}

// torchvision's counts. The VGGs' are of their features, less the biases, and with our head.
TEST(Zoo, ModelsHaveTheirKnownSizes) {
  for (const auto& [name, weights] : {std::pair("resnet18", 11'689'512),
                                      {"resnet50", 25'557'032},
                                      {"vgg11", 9'225'984 - 2'752 + 513'000},
                                      {"vgg16", 14'723'136 - 4'224 + 513'000}}) {
    const auto model = make(name, {224, 1000});
    int count = 0;
    for (const NamedTensor& parameter : model->parameters()) count += parameter.tensor->count();
    EXPECT_EQ(count, weights) << name;
  }
}

TEST(Zoo, TapsHaveTheSizesThatPyTorchGives) {
  for (const auto& [name, sides] : {std::pair("resnet18", std::vector{75, 19, 19, 10, 5, 3}),
                                    {"resnet50-small", {75, 75, 75, 38, 19, 10}},
                                    {"vgg11", {75, 37, 18, 9, 4, 2}},
                                    {"resnet9", {75, 37, 37, 18, 9}},
                                    {"cnn4", {75, 37, 18, 9, 4}}}) {
    const auto model = make(name, {75, 3, 2});
    const ModelOutput output = model->forward(random_normal({}, {1, 75, 75, 3}), {});
    ASSERT_EQ(output.taps.size(), sides.size());
    for (std::size_t tap = 0; tap < sides.size(); ++tap) {
      EXPECT_EQ(output.taps[tap].shape(), (Shape{1, sides[tap], sides[tap], model->taps()[tap].channels})) << name;
    }
  }
}

TEST(Zoo, AFrozenModelGivesTheSameLogitsInEveryRun) {
  for (const DType dtype : {DType::f32, DType::bf16}) {
    const auto model = make("resnet18", {40, 5, 16});
    const Tensor images = random_normal({}, {3, 40, 40, 3}, dtype);
    const NoGradient no_gradient;
    const std::vector<float> expected = model->forward(images, {}).logits.to_floats();
    model->freeze(dtype);
    Tensor logits;
    Program forward(Device::cpu(), [&] { logits = model->forward(images, {}).logits; });
    for (int run = 0; run < 3; ++run) {
      forward.run();
      EXPECT_EQ(logits.to_floats(), expected);
    }
  }
}

}  // namespace
}  // namespace infoflow

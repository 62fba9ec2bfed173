// tests/peer/compare_zoo.py checks the values against PyTorch's.
#include "engine/optimizer.h"
#include "engine/program.h"
#include "models/model.h"
#include "tests/support.h"

namespace infoflow {
namespace {

std::unique_ptr<Model> make(int side, Device device) {
  Initializer initializer(device, {});
  return make_model("resnet9", initializer, {.side = side, .classes = 3, .width = 4});
}

class ResNet9 : public DeviceTest {};
ON_EACH_DEVICE(ResNet9);

TEST_P(ResNet9, WhiteningKeepsAFlatGreyPatchAndAmplifiesDetailAndColour) {
  const HostTensor matrix = export_tensors(make(8, device)->tensors()).at("stem.whitening");
  using Profile = std::array<float, 3>;
  const Profile flat{1, 1, 1};
  const Profile slope{1, 0, -1};
  const Profile curve{1, -2, 1};
  for (const auto& [rows, columns, channels, gain] :
       {std::tuple(flat, flat, flat, 1.0F), {slope, flat, flat, 3}, {slope, curve, flat, 18}, {flat, flat, curve, 5}}) {
    std::vector<float> patch(27);
    for (int at = 0; at < 27; ++at) patch[at] = rows[at / 9] * columns[at / 3 % 3] * channels[at % 3];
    std::vector<float> divided(27);
    for (int at = 0; at < 27 * 27; ++at) divided[at / 27] += matrix.values[at] * patch[at % 27] / gain;
    EXPECT_LT(relative_error(divided, patch), 1e-4) << gain;
  }
}

TEST_P(ResNet9, AFlatImageHasNoEdgeAtItsBorder) {
  const Tensor images = Tensor::from(std::vector(8 * 8 * 3, 1.5F), {1, 8, 8, 3}, device);
  const std::vector<float> stem = make(8, device)->forward(images, {}).taps[1].to_floats();
  for (std::size_t at = 4; at < stem.size(); ++at) ASSERT_NEAR(stem[at], stem[at % 4], 1e-4);
}

TEST_P(ResNet9, ALayerStartsAsItsActivationAlone) {
  const ModelOutput output = make(8, device)->forward(normal({2, 8, 8, 3}), {});
  EXPECT_LT(relative_error(output.taps[2].to_floats(), leaky_relu(output.taps[1], 0.1F).to_floats()), 1e-4);
}

TEST_P(ResNet9, EveryParameterLearnsAtAnySize) {
  for (const auto& [side, dtype] : {std::pair(8, DType::f32), {19, DType::bf16}}) {
    const auto model = make(side, device);
    const TensorMap before = export_tensors(model->tensors());
    const Tensor images = cast(normal({6, side, side, 3}), dtype);
    const Tensor labels = Tensor::from(std::vector{2, 0, 1, 1, 0, 2}, {6}, device);
    const Optimizer optimizer(model->parameters(), {.rule = Rule::adamw, .learning_rate = {.peak = 0.02F}}, dtype);
    const StepCounter counter(device);
    Tensor loss;
    Program step(device, [&] {
      loss = cross_entropy(model->forward(images, {.training = true}).logits, labels);
      backward(loss);
      optimizer.step(counter);
    });
    for (int run = 0; run < 20; ++run) step.run();
    EXPECT_LT(loss.item(), 0.1F) << side;
    for (const auto& [name, tensor] : export_tensors(model->tensors())) {
      EXPECT_EQ(tensor == before.at(name), name == "stem.whitening") << name;
    }
  }
}

}  // namespace
}  // namespace infoflow

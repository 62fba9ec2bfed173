// Freezing, and a rate and a decay for each group of parameters.
#include <algorithm>

#include "engine/optimizer.h"
#include "engine/program.h"
#include "models/model.h"
#include "tests/support.h"

namespace infoflow {
namespace {

using testing::ElementsAre;

int count_launches(const Program& program, const std::string& part) {
  return static_cast<int>(std::ranges::count_if(
      program.launches(), [&](const auto& launch) { return launch->name.find(part) != std::string::npos; }));
}

class Groups : public DeviceTest {
 protected:
  std::unique_ptr<Model> make(const std::string& name) const {
    Initializer initializer(device, {});
    return make_model(name, initializer, {.side = 32, .classes = 3, .width = 2});
  }
  Tensor images(DType dtype = DType::f32) const { return random_normal({.device = device}, {2, 32, 32, 3}, dtype); }
  Tensor loss(const Model& model, const Tensor& input, bool training = true) const {
    return cross_entropy(model.forward(input, {.training = training}).logits,
                         Tensor::from(std::vector{2, 0}, {2}, device));
  }
};
ON_EACH_DEVICE(Groups);

TEST_P(Groups, EachTapsGroupHoldsWhatItAddsToTheTapBefore) {
  for (const std::string name : {"cnn4", "vgg11", "resnet18", "resnet50-small", "fi-revnet"}) {
    SCOPED_TRACE(name);
    const auto model = make(name);
    std::vector<std::string> names = model->tap_names();
    names.erase(names.begin());
    if (model->head() != nullptr) names.emplace_back("head");
    ASSERT_EQ(model->groups().size(), names.size());
    for (std::size_t index = 0; index < names.size(); ++index) {
      const ParameterGroup& group = model->groups()[index];
      EXPECT_EQ(group.name, names[index]);
      const auto output_has_gradient = [&] {
        const Recording recording(device);
        const ModelOutput output = model->forward(images(), {.training = true});
        return (group.name == "head" ? output.logits : output.taps[index + 1]).requires_gradient();
      };
      EXPECT_TRUE(output_has_gradient()) << group.name;
      freeze(group.parameters, DType::f32);
      EXPECT_FALSE(output_has_gradient()) << group.name;
    }
  }
}

TEST_P(Groups, AFrozenPrefixStaysAsItIsAndHasNoBackwardPass) {
  for (const DType dtype : {DType::f32, DType::bf16}) {
    const auto model = make("cnn4");
    EXPECT_EQ(model->moving_moments().size(), 4);
    for (const int index : {0, 1, 2}) freeze(model->groups()[index].parameters, dtype);
    EXPECT_EQ(model->moving_moments().size(), 1);
    const TensorMap before = export_tensors(model->tensors());
    const Optimizer optimizer(model->groups(), {.learning_rate = {.peak = 0.1F}, .weight_decay = 0.1F}, dtype);
    Program step(device, [&] {
      backward(loss(*model, images(dtype)));
      optimizer.step(StepCounter(device));
    });
    step.run();
    for (const auto& [name, tensor] : export_tensors(model->tensors())) {
      EXPECT_EQ(tensor != before.at(name), name.starts_with("blocks.3.") || name.starts_with("head.")) << name;
    }
    EXPECT_EQ(count_launches(step, "conv_backward"), 1);
    EXPECT_EQ(count_launches(step, "norm_backward"), 1);
    EXPECT_EQ(optimizer.state().size(), 5);
  }
}

TEST_P(Groups, AGradientPassesThroughFrozenLayersAsInEvaluation) {
  const auto model = make("resnet18");
  const auto saliency = [&](bool training) {
    const Tensor input = with_gradient(images());
    backward(loss(*model, input, training));
    return gradient_of(input).to_floats();
  };
  const std::vector<float> expected = saliency(false);
  for (const NamedTensor& parameter : model->parameters()) clear_gradient(*parameter.tensor);
  model->freeze(DType::f32);
  EXPECT_EQ(saliency(true), expected);
  for (const NamedTensor& parameter : model->parameters()) EXPECT_FALSE(gradient_of(*parameter.tensor));
}

TEST_P(Groups, NewValuesOfFrozenParametersReachLaterPrograms) {
  for (const DType dtype : {DType::f32, DType::bf16}) {
    Initializer initializer(device, {});
    const Conv2d conv(initializer, 1, 1, {}, false);
    conv.freeze(dtype);
    const auto result = [&] {
      Tensor y;
      Program program(device, [&] { y = conv(cast(initializer.constant({1, 1, 1, 1}, 2), dtype)); });
      program.run();
      return y.item();
    };
    conv.weight.assign(std::vector{3.0F});
    EXPECT_EQ(result(), 6);
    store(conv.weight, Tensor::scalar(5, device));
    EXPECT_EQ(result(), 10);
  }
}

TEST_P(Groups, EachHasItsFactorsAndAllShareOneClipNorm) {
  std::array<Tensor, 4> weights;
  for (Tensor& weight : weights) weight = Tensor::scalar(8, device);
  const auto own = [&](int index) { return std::vector<NamedTensor>{{std::to_string(index), &weights[index]}}; };
  const std::vector<ParameterGroup> groups{{.parameters = own(0)},
                                           {.parameters = own(1)},
                                           {.parameters = own(2), .rate = 0.5F},
                                           {.parameters = own(3), .rate = 0.5F, .decay = 0}};
  const Optimizer optimizer(groups, {.learning_rate = {.peak = 2}, .weight_decay = 0.25F, .clip_norm = 1});
  Program step(device, [&] {
    backward(weights[0] + weights[1] + weights[2] + weights[3]);
    optimizer.step(StepCounter(device));
  });
  step.run();
  // The gradient's norm is 2, so each weight's is clipped to 0.5. The decay adds 2 to that.
  const auto near = [](float value) { return testing::FloatNear(value, 1e-5F); };
  EXPECT_THAT((std::array{weights[0].item(), weights[1].item(), weights[2].item(), weights[3].item()}),
              ElementsAre(near(3), near(3), near(5.5), near(7.5)));
  EXPECT_EQ(count_launches(step, "optimizer_step"), 3);
  EXPECT_EQ(optimizer.state()[3].name, "first.3");
}

TEST_P(Groups, FreezingTooLateOrEverythingIsRefused) {
  const auto model = make("cnn4");
  const Optimizer optimizer(model->groups(), {});
  model->freeze(DType::f32);
  EXPECT_THAT([&] { optimizer.step(StepCounter(device)); }, fails_with("before their optimiser is made"));
  EXPECT_THAT([&] { Optimizer(model->groups(), {}); }, fails_with("not frozen"));
}

}  // namespace
}  // namespace infoflow

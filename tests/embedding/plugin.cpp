// A shared library that holds all of the libraries, as another language's module would.
#include "engine/optimizer.h"
#include "engine/program.h"
#include "ifm/information_flow.h"
#include "models/model.h"

using namespace infoflow;

// The loss of one batch, with a flow's, after so many steps on it.
extern "C" float loss_after(int steps) {
  const Device device = Device::cpu();
  Initializer initializer(device, {});
  const auto model = make_model("cnn4", initializer, {.side = 16, .classes = 2, .width = 4});
  const Flow flow(initializer, 3, 4, {});
  flow.freeze(DType::f32);
  const Optimizer optimizer(model->groups(), {.rule = Rule::adamw, .learning_rate = {.peak = 0.01F}});
  const StepCounter counter(device);
  const Tensor images = random_normal({}, {4, 16, 16, 3});
  const Tensor labels = Tensor::from(std::vector{0, 1, 1, 0}, {4}, device);
  Tensor loss;
  Program step(device, [&] {
    const ModelOutput output = model->forward(images, {.training = true});
    loss = cross_entropy(output.logits, labels) - flow(output.taps[0], output.taps[1], {});
    backward(loss);
    optimizer.step(counter);
    counter.advance();
  });
  for (int done = 0; done <= steps; ++done) step.run();
  return loss.item();
}

// Defines a model, and trains it with the information-flow loss between its two maps.
#include "engine/optimizer.h"
#include "engine/program.h"
#include "ifm/information_flow.h"

using namespace infoflow;

struct Net : Module {
  Conv2d first, second;
  Linear head;

  explicit Net(Initializer& initializer)
      : first(initializer, 3, 16, {.height = 3, .width = 3, .padding = 1}, true),
        second(initializer, 16, 32, {.height = 3, .width = 3, .stride = 2, .padding = 1}, true),
        head(initializer, {32}, 3) {
    add_child("first", first);
    add_child("second", second);
    add_child("head", head);
  }
};

int main() try {
  const Device device = Target::choose("auto", "fp32").device;
  Initializer initializer(device, random_stream(0, "weights"));
  const Net net(initializer);
  const Flow flow(initializer, 16, 32);
  const Optimizer net_optimizer(net.parameters(), {.rule = Rule::adamw, .learning_rate = {.peak = 3e-3F}});
  const Optimizer critic_optimizer(flow.parameters(), {.rule = Rule::adamw, .learning_rate = {.peak = 3e-3F}});
  const StepCounter counter(device);
  const auto draw = [&](const char* name) { return Draw{random_stream(0, name), counter.tensor(), device}; };

  Tensor loss;
  Tensor information;
  Program step(device, [&] {
    // Tinted noise. The label is the strongest channel of the tint.
    const Tensor tints = random_normal(draw("tints"), {64, 1, 1, 3});
    const Tensor fine = net.first.activated(random_normal(draw("noise"), {64, 8, 8, 3}) + tints, 0.2F);
    const Tensor coarse = net.second.activated(fine, 0.2F);
    loss = cross_entropy(net.head(global_average_pool(coarse)), argmax(tints));
    information = flow(fine, coarse, draw("positions"));
    backward(loss - information);
    net_optimizer.step(counter);
    critic_optimizer.step(counter);
    counter.advance();
  });
  for (int done = 1; done <= 400; ++done) {
    step.run();
    if (done == 1 || done % 100 == 0) {
      fmt::print("step {} loss {:.3f} F {:.3f}\n", done, loss.item(), information.item());
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

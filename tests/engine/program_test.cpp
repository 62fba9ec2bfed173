#include "engine/program.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "engine/layers.h"
#include "engine/optimizer.h"
#include "engine/planning.h"
#include "engine/stream.h"
#include "ifm/information_flow.h"
#include "tests/support.h"

namespace infoflow {
namespace {

// A small training step with branches, as a user of the engine would write it.
class Toy : public Module {
 public:
  Toy(Initializer initializer, DType dtype)
      : counter(initializer.device()),
        dtype_(dtype),
        conv_(initializer, 3, 16, {3, 3, 1, 1}, false),
        norm_(initializer, 16),
        strided_(initializer, 16, 24, {2, 2, 2, 0}, true),
        head_(initializer, {2, 2, 24}, 20),
        critic_(initializer, 16 + 24, {32, 16}, 1, 0.2F) {
    add_child("conv", conv_);
    add_child("norm", norm_);
    add_child("strided", strided_);
    add_child("head", head_);
    add_child("critic", critic_);
    optimizer_ = std::make_unique<Optimizer>(
        parameters(),
        OptimizerOptions{.rule = Rule::adamw, .learning_rate = {0.01F, Decay::cosine, 2, 60}, .clip_norm = 1}, dtype);
  }

  void step() {
    const Draw draw{{1, 2}, counter.tensor(), counter.tensor().device()};
    const Tensor images = random_normal(draw, {32, 8, 8, 3}, dtype_);
    const Tensor fine = norm_.after(conv_, images, {.slope = 0.2F, .pool = true});
    const Tensor coarse = strided_.activated(fine, 0.2F);
    const Positions at = draw_positions(draw, 32, 5, {4, 4});
    const Tensor scores = pair_critic(sample_features(fine, {4, 4}, at.joint),
                                      sample_features(coarse, {4, 4}, at.pairs), as_critic(critic_));
    const Tensor labels = argmax(mean(images.reshape({32, 64, 3}), 1));
    loss = cross_entropy(head_(coarse), labels) - information_bound(scores, Bound::dv);
    backward(loss);
    optimizer_->step(counter);
    counter.advance();
  }

  StepCounter counter;
  Tensor loss;

 private:
  DType dtype_;
  Conv2d conv_;
  BatchNorm2d norm_;
  Conv2d strided_;
  Linear head_;
  Mlp critic_;
  std::unique_ptr<Optimizer> optimizer_;
};

class Replay : public DeviceTest {};
ON_EACH_DEVICE(Replay);

TEST_P(Replay, EqualsEagerToTheBitAndLearns) {
  for (const DType dtype : {DType::f32, DType::bf16}) {
    for (const bool use_graph : {true, false}) {
      Toy eager({device, {}}, dtype);
      Toy replayed({device, {}}, dtype);
      Program program(
          device, [&] { replayed.step(); }, use_graph);
      std::vector<float> losses;
      for (int step = 0; step < 30; ++step) {
        eager.step();
        const std::size_t before = allocated_bytes();
        program.run();
        ASSERT_EQ(allocated_bytes(), before);
        ASSERT_EQ(losses.emplace_back(replayed.loss.item()), eager.loss.item()) << step;
      }
      EXPECT_TRUE(export_tensors(replayed.tensors()) == export_tensors(eager.tensors()));
      EXPECT_LT(losses.back(), losses.front() - 1);
    }
  }
}

TEST_P(Replay, ChangingTheStreamChangesNoBit) {
  if (!device.is_cuda()) GTEST_SKIP() << "a CPU has no streams";
  Toy steady({device, {}}, DType::f32);
  Toy moved({device, {}}, DType::f32);
  Program program(device, [&] { moved.step(); });
  for (int step = 0; step < 12; ++step) steady.step();
  for (int round = 0; round < 4; ++round) {
    program.run();
    const OnStream on_default_stream(device, nullptr);
    program.run();
    moved.step();
  }
  EXPECT_TRUE(export_tensors(moved.tensors()) == export_tensors(steady.tensors()));
}

TEST_P(Replay, TemporariesShareMemory) {
  const Tensor x = normal({1024});
  Tensor y = x;
  Program program(device, [&] {
    for (int link = 0; link < 20; ++link) y = affine(y, 1, 1);
  });
  program.run();
  EXPECT_LE(program.arena_bytes(), 3 * 4096);
  EXPECT_NEAR(y.to_floats()[7], x.to_floats()[7] + 20, 1e-4);
}

TEST_P(Replay, RefusesToReadOnTheHostWhileRecording) {
  EXPECT_THAT([&] { Program(device, [&] { normal({}).item(); }); }, fails_with("while a step is being recorded"));
  EXPECT_EQ(Recording::current(), nullptr);
}

// What a GPU's graph relies on: any order that the plan allows gives the same bits, in the plan's shared memory.
TEST(Planning, EveryAllowedOrderGivesTheSameResult) {
  Toy eager({Device::cpu(), {}}, DType::f32);
  Toy shuffled({Device::cpu(), {}}, DType::f32);
  std::vector<std::unique_ptr<Launch>> launches;
  std::unordered_set<std::shared_ptr<Storage>> kept;
  LaunchOrder order;
  {
    Recording recording(Device::cpu());
    shuffled.step();
    order = LaunchOrder::by_data(recording);
    MemoryPlan(recording, order).bind(recording);
    launches = std::move(recording.launches);
    kept = std::move(recording.kept);
  }
  std::mt19937 random(1);
  int out_of_order = 0;
  for (int step = 0; step < 40; ++step) {
    eager.step();
    std::vector<int> waiting(launches.size());
    std::iota(waiting.begin(), waiting.end(), 0);
    std::ranges::shuffle(waiting, random);
    for (int position = 0; !waiting.empty(); ++position) {
      const auto next = std::ranges::find_if(waiting, [&](int launch) {
        return std::ranges::find_first_of(order.waits_for(launch), waiting) == order.waits_for(launch).end();
      });
      launches[*next]->run();
      out_of_order += *next != position ? 1 : 0;
      waiting.erase(next);
    }
  }
  EXPECT_GT(out_of_order, 400);
  EXPECT_TRUE(export_tensors(shuffled.tensors()) == export_tensors(eager.tensors()));
}

}  // namespace
}  // namespace infoflow

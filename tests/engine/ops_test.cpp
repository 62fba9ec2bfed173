#include <numeric>

#include "engine/layers.h"
#include "engine/program.h"
#include "ifm/flow/critic.h"
#include "tests/support.h"

namespace infoflow {
namespace {

using testing::ElementsAre;

class Ops : public DeviceTest {
 protected:
  Tensor counting(const Shape& shape) const {
    std::vector<float> values(count_elements(shape));
    std::iota(values.begin(), values.end(), 0.0F);
    return Tensor::from(values, shape, device);
  }
};
ON_EACH_DEVICE(Ops);

TEST_P(Ops, BroadcastRearrangeAndReduce) {
  const Tensor x = counting({2, 3});
  EXPECT_THAT((counting({2, 1}) * affine(counting({3}), 1, 1)).to_floats(), ElementsAre(0, 0, 0, 1, 2, 3));
  EXPECT_THAT(permute(x, {1, 0}).to_floats(), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(slice(x, 1, 1, 3).to_floats(), ElementsAre(1, 2, 4, 5));
  EXPECT_THAT(rotate(x, 1, -1).to_floats(), ElementsAre(2, 0, 1, 5, 3, 4));
  EXPECT_THAT(flip(x, 1).to_floats(), ElementsAre(2, 1, 0, 5, 4, 3));
  EXPECT_THAT(concatenate({x, counting({2, 1})}, -1).to_floats(), ElementsAre(0, 1, 2, 0, 3, 4, 5, 1));
  EXPECT_THAT(sum(x, 0).to_floats(), ElementsAre(3, 5, 7));
  EXPECT_THAT(mean(x, 1).to_floats(), ElementsAre(1, 4));
  EXPECT_THAT(argmax(flip(x, 1)).to_ints(), ElementsAre(0, 0));
}

TEST_P(Ops, TablesAreLookedUpAndStoredInARecordedStep) {
  const Tensor table = counting({3, 2, 2});
  const Tensor step = Tensor::zeros({}, DType::i32, device);
  const Tensor columns = Tensor::from(std::vector{1, 0}, {2}, device);
  const Tensor ids = Tensor::zeros({2}, DType::i32, device);
  const Tensor cells = Tensor::zeros({2, 2}, DType::f32, device);
  Tensor rows;
  Program program(device, [&] {
    store(ids, example_ids({.count = 3, .stride = 2}, step, 2));
    store(cells, look_up(table, ids, columns));
    rows = look_up(table, ids);
  });
  step.assign(std::vector{1});
  program.run();
  EXPECT_THAT(ids.to_ints(), ElementsAre(2, 0));
  EXPECT_THAT(cells.to_floats(), ElementsAre(10, 11, 0, 1));
  EXPECT_EQ(rows.shape(), (Shape{2, 2, 2}));
  EXPECT_THAT(rows.to_floats(), ElementsAre(8, 9, 10, 11, 0, 1, 2, 3));
  EXPECT_EQ(accuracy(cells, columns).item(), 0.5F);
  EXPECT_THAT([&] { Program(device, [&] { store(exp(cells), cells); }); }, fails_with("temporary"));
  EXPECT_THAT([&] { store(ids, cells); }, fails_with("one size, type and device"));
  EXPECT_THAT([&] { look_up(table, cells); }, fails_with("i32 indexes"));
  EXPECT_THAT([&] { cross_entropy(cells, columns, {.weights = cells}); }, fails_with("each of the 2 rows"));
}

TEST_P(Ops, UpsamplingGivesPyTorchsValues) {
  const Tensor x = counting({1, 1, 2, 1});
  EXPECT_THAT(upsample_bilinear(x, {1, 4, false}).to_floats(), ElementsAre(0, 0.25, 0.75, 1));
  EXPECT_THAT(upsample_bilinear(x, {1, 5, true}).to_floats(), ElementsAre(0, 0.25, 0.5, 0.75, 1));
}

// A CPU writes a result this large past its caches.
TEST_P(Ops, ALargeUpsamplingEqualsItsParts) {
  for (const DType dtype : {DType::f32, DType::bf16}) {
    const Tensor x = cast(normal({17, 9, 9, 64}), dtype);
    EXPECT_TRUE(slice(upsample_bilinear(x, {128, 128}), 0, 16, 17).to_floats() ==
                upsample_bilinear(slice(x, 0, 16, 17), {128, 128}).to_floats());
  }
}

TEST_P(Ops, ACastRoundsAndPassesTheGradientBack) {
  const Tensor x = with_gradient(Tensor::from(std::vector{1.00390625F, 1.01171875F}, {2}, device));
  const Tensor rounded = cast(x, DType::bf16);
  EXPECT_THAT(rounded.to_floats(), ElementsAre(1.0F, 1.015625F));  // ties go to even
  backward(sum(rounded * counting({2})));
  EXPECT_THAT(gradient_of(x).to_floats(), ElementsAre(0, 1));
}

// In bf16 the two round differently, which opens a few gates in one that are closed in the other.
TEST_P(Ops, TheFusedCriticEqualsTheComposedOne) {
  for (const auto& [dtype, tolerance] : {std::pair(DType::f32, 1e-5), {DType::bf16, 0.1}}) {
    Initializer initializer(device, {});
    const Mlp critic(initializer, 32 + 64, {256, 128, 64}, 1, 0.2F);
    const Tensor x = with_gradient(cast(normal({100, 7, 32}), dtype));
    const Tensor z = with_gradient(cast(normal({100, 7, 2, 64}), dtype));
    const Tensor weights = normal({100, 7, 2});
    const auto results = [&](const Tensor& scores) {
      backward(sum(scores * weights));
      std::vector<std::vector<float>> all{scores.to_floats()};
      for (const Tensor& leaf : {x, z, *critic.parameters()[0].tensor, *critic.parameters()[3].tensor}) {
        all.push_back(gradient_of(leaf).to_floats());
        clear_gradient(leaf);
      }
      return all;
    };
    const auto fused = results(pair_critic(x, z, as_critic(critic)));
    const auto composed = results(composed_critic(x.reshape({100, 7, 1, 32}), z, as_critic(critic)));
    for (std::size_t index = 0; index < fused.size(); ++index) {
      EXPECT_LT(relative_error(fused[index], composed[index]), tolerance) << index;
    }
  }
}

TEST_P(Ops, Tf32RoundsOnlyWhenItIsAskedFor) {
  const auto error_with = [&](bool tf32) {
    const auto product = [](Device on) {
      const Tensor x = random_normal({{1}, {}, on}, {4, 16, 16, 64});
      return linear(conv2d(x, random_normal({{2}, {}, on}, {64, 3, 3, 64})), random_normal({{3}, {}, on}, {64, 64}))
          .to_floats();
    };
    return relative_error(product({device.backend, tf32}), product(Device::cpu()));
  };
  EXPECT_LT(error_with(false), 1e-5);
  EXPECT_LT(error_with(true), 2e-3);
  EXPECT_EQ(error_with(true) > 1e-5, device.is_cuda());
}

TEST_P(Ops, WrongArgumentsAreNamed) {
  const Tensor x = counting({2, 3});
  EXPECT_THAT([&] { x + counting({2}); }, fails_with("[2, 3] and [2] do not broadcast"));
  EXPECT_THAT([&] { x.reshape({4, -1}); }, fails_with("cannot reshape"));
  EXPECT_THAT([&] { linear(x, counting({3, 2})); }, fails_with("of shape [3, 3], not [3, 2]"));
  EXPECT_THAT([&] { conv2d(counting({1, 2, 2, 1}), counting({1, 3, 3, 1})); }, fails_with("does not fit a 2x2 map"));
  EXPECT_THAT([&] { slice(x, 1, 2, 4); }, fails_with("no slice"));
  EXPECT_THAT([&] { exp(argmax(x)); }, fails_with("fp32 or bf16"));
  EXPECT_THAT([&] { Tensor::empty({65536, 65536}, DType::u8, device); }, fails_with("more than 2000000000 elements"));
  EXPECT_THAT([&] { backward(sum(x)); }, fails_with("nothing that has a gradient"));
  const Tensor loss = sum(with_gradient(x));
  backward(loss);
  EXPECT_THAT([&] { backward(loss); }, fails_with("already run"));
}

// Nothing is allocated while a step is recorded, so these sizes cost nothing.
TEST(Limits, WhatAnIntCannotIndexIsRefused) {
  EXPECT_THAT([] { Tensor::empty({2, 1 << 15, 1 << 15}, DType::u8, {}); }, fails_with("more than 2000000000 elements"));
  EXPECT_THAT([] { Storage::allocate({}, std::size_t{1} << 50); }, fails_with("needs 1125899906 MB more memory"));
  const int threads = kernels::cpu::thread_count();
  kernels::cpu::set_thread_count(1024);
  const auto record = [] {
    const Recording recording(Device::cpu());
    const Tensor weight = with_gradient(Tensor::empty({512, 3, 3, 512}, DType::f32, {}));
    backward(sum(conv2d(Tensor::empty({4096, 16, 16, 512}, DType::f32, {}), weight, {.padding = 1})));
  };
  EXPECT_THAT(record, fails_with("a workspace of more than"));
  kernels::cpu::set_thread_count(threads);
}

}  // namespace
}  // namespace infoflow

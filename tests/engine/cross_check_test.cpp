#include "engine/cross_check.h"

#include "engine/autograd.h"
#include "engine/scope.h"
#include "tests/support.h"

namespace infoflow {
namespace {

using kernels::cpu::Isa;
using Spoil = std::function<void(const kernels::Out&)>;

// A kernel that spoils its first output on the device, and not on the reference.
class Faulty final : public Launch {
 public:
  Faulty(std::unique_ptr<Launch> sound, Spoil spoil) : sound_(std::move(sound)), spoil_(std::move(spoil)) {
    name = sound_->name;
  }

  void run() const override {
    sound_->run();
    kernels::View first;
    sound_->for_each_view([&](const kernels::View& view, bool written) { first = written && !first ? view : first; });
    spoil_({first});
  }
  void for_each_view(const ViewVisitor& visit) override { sound_->for_each_view(visit); }
  std::unique_ptr<Launch> for_cpu(const BufferSource& buffer) const override { return sound_->for_cpu(buffer); }

 private:
  std::unique_ptr<Launch> sound_;
  Spoil spoil_;
};

// Two layers, forward and backward, with a fault in the call of that name.
CallComparison check_layers(DType dtype, const std::string& faulty = "", const Spoil& spoil = {}) {
  const Device cpu = Device::cpu();
  const Tensor x = random_normal({.random = {1}}, {4, 6, 6, 8}, dtype);
  const Program program(cpu, [&] {
    const Scope outermost("forward");
    Tensor map = x;
    for (const char* layer : {"first", "second"}) {
      const Scope scope(layer);
      map =
          conv2d(map, with_gradient(random_normal({.random = random_stream(2, layer)}, {8, 3, 3, 8})), {.padding = 1});
    }
    backward(mean(cast(map * map, DType::f32)));
    for (std::unique_ptr<Launch>& launch : Recording::current()->launches) {
      if (launch->name == faulty) launch = std::make_unique<Faulty>(std::move(launch), spoil);
    }
  });
  CallComparison comparison;
  cross_check(program, cpu, Isa::portable, comparison);
  return comparison;
}

Spoil scaled_by(float factor) {
  return [factor](const kernels::Out& out) {
    for (int index = 0; index < out.count; ++index) out.store(index, out.load(index) * factor);
  };
}

TEST(CrossCheck, NamesTheCallThatIsWrongAndNoEarlierOne) {
  for (const auto& [dtype, factor] : {std::pair(DType::f32, 1.002F), {DType::bf16, 1.06F}}) {
    const CallComparison sound = check_layers(dtype);
    EXPECT_FALSE(sound.first_wrong);
    EXPECT_GE(sound.calls, 8);
    for (const char* name :
         {"forward/first/conv_forward", "forward/second/conv_backward_data", "forward/first/conv_backward_weight"}) {
      const CallComparison found = check_layers(dtype, name, scaled_by(factor));
      EXPECT_EQ(found.first_wrong.value_or(Difference{}).name, name);
      EXPECT_EQ(found.worst.name, name);
    }
  }
}

TEST(CrossCheck, LetsNoNanPassAndNamesACallThatFails) {
  const std::string name = "forward/second/conv_forward";
  const auto one_nan = [](const kernels::Out& out) { out.store(5, NAN); };
  EXPECT_EQ(check_layers(DType::f32, name, one_nan).first_wrong.value_or(Difference{}).name, name);
  const auto failing = [](const kernels::Out&) { fail("the device is lost"); };
  EXPECT_THAT([&] { check_layers(DType::f32, name, failing); }, fails_with(name + " failed: the device is lost"));
}

}  // namespace
}  // namespace infoflow

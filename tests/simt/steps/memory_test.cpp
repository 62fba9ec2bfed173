// The emulated GPU must catch the host's faults that it exists for.
#include "engine/launch.h"
#include "kernels/elementwise.h"
#include "kernels/reduce.h"
#include "tests/simt/steps/rig.h"

namespace infoflow {
namespace {

using EmulatedGpuDeathTest = EmulatedGpu;

TEST_F(EmulatedGpuDeathTest, CatchesTheHostReadingItsMemory) {
  const Tensor one = Tensor::scalar(1.0F, Device::cuda());
  EXPECT_EQ(one.item(), 1.0F);
  EXPECT_DEATH(fmt::print("{}", one.in().load(0)), "AddressSanitizer");
}

TEST_F(EmulatedGpuDeathTest, CatchesAKernelThatLeavesItsViews) {
  const Tensor x = Tensor::zeros({64}, DType::f32, Device::cuda());
  const auto sum_through = [&](const Tensor& view) {
    const Tensor sum = Tensor::empty({}, DType::f32, x.device());
    launch(x.device(), kernels::Sum{.x = view.in(), .out = overwriting(sum.out()), .length = x.count()});
    return sum.item();
  };
  EXPECT_EQ(sum_through(x), 0.0F);
  EXPECT_DEATH(sum_through(x.region(0, {60})), "use-after-poison");
}

TEST_F(EmulatedGpu, CatchesAKernelThatIsGivenTheHostsMemory) {
  const Tensor on_host = Tensor::scalar(1.0F, Device::cpu());
  const Tensor on_gpu = Tensor::empty({}, DType::f32, Device::cuda());
  launch(on_gpu.device(), kernels::copy_call(on_host.in(), overwriting(on_gpu.out())));
  EXPECT_THAT([&] { on_gpu.item(); }, fails_with("not in the GPU's memory"));
}

}  // namespace
}  // namespace infoflow

#include "engine/autograd.h"
#include "engine/ops.h"
#include "tests/support.h"

namespace infoflow {
namespace {

// A CPU writes a map of 32 MB past its caches, which no case of the kernels' table is large enough for.
TEST(LargeMaps, AreUpsampledLikeSmallOnes) {
  constexpr int kImages = 32;
  const Tensor x = random_uniform({}, {kImages, 32, 32, 64}, -1.0F, 1.0F);
  const auto gradient_for = [](const Tensor& images) {
    const Tensor leaf = with_gradient(images);
    const Tensor y = upsample_bilinear(leaf, {.height = 64, .width = 64});
    y.node()->backward(y.detach());
    return gradient_of(leaf);
  };
  const Tensor whole = gradient_for(x);
  for (const int image : {0, kImages - 1}) {
    EXPECT_THAT(slice(whole, 0, image, image + 1).to_floats(),
                testing::Pointwise(testing::FloatNear(1e-5F), gradient_for(slice(x, 0, image, image + 1)).to_floats()));
  }
}

}  // namespace
}  // namespace infoflow

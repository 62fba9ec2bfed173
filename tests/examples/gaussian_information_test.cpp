#include "examples/gaussian_information.h"

#include "tests/support.h"

namespace example {
namespace {

class Estimators : public DeviceTest {};
ON_EACH_DEVICE(Estimators);

TEST_P(Estimators, FindTheInformationInCorrelatedGaussians) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "this takes minutes there, and shorter tests run the same kernels";
#endif
  for (const Bound bound : {Bound::dv, Bound::nwj}) {
    EXPECT_NEAR(estimate_information(device, bound, 2, 1000), 2, 0.3);
    EXPECT_NEAR(estimate_information(device, bound, 0, 200), 0, 0.05);
  }
  EXPECT_NEAR(estimate_information(device, std::nullopt, 0, 100), 0, 0.05);
  // With far more information than log K, InfoNCE comes close to that and stays under it.
  EXPECT_THAT(std::log(kChoices) - estimate_information(device, std::nullopt, 20, 300),
              testing::AllOf(testing::Ge(0), testing::Lt(0.2)));
}

}  // namespace
}  // namespace example

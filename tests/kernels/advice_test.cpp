#include "kernels/cuda/advice.h"

#include <gmock/gmock.h>

namespace infoflow::kernels::cuda {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(Advice, NamesTheCauseAndWhatToDo) {
  for (const cudaError_t status : {cudaErrorInsufficientDriver, cudaErrorUnsupportedPtxVersion}) {
    EXPECT_THAT(explain_failure(status, "starting", 11'040),
                AllOf(HasSubstr("supports CUDA 11.4"), HasSubstr("update the driver")));
  }
  EXPECT_THAT(explain_failure(cudaErrorNoKernelImageForDevice, "launching", 0), HasSubstr("CMAKE_CUDA_ARCHITECTURES"));
  EXPECT_THAT(explain_failure(cudaErrorIllegalAddress, "copying", 0),
              HasSubstr("CUDA failed copying: an illegal memory"));
  EXPECT_THAT(explain_age({.name = "V100", .capability = 70}),
              AllOf(HasSubstr("V100 is sm_70"), HasSubstr("or the CPU")));
  EXPECT_EQ(explain_age({.capability = 75}), "");
  EXPECT_THAT(explain_refusal({{9, 5, 6, 7}, 8, {3, 2}}),
              AllOf(HasSubstr("3x2 convolution of 9 images of 5x6x7"), HasSubstr("try a")));
}

}  // namespace
}  // namespace infoflow::kernels::cuda

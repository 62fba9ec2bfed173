// cuDNN cannot be emulated, but it describes a convolution without a GPU.
#include "kernels/cuda/cudnn_descriptors.h"

#include <gtest/gtest.h>

namespace infoflow::kernels::cuda {
namespace {

const ConvShape kShape{{2, 13, 11, 8}, 16, {5, 3, 2, 1}};

TEST(CudnnDescriptors, AgreeWithOurShapesAndLayout) {
  const CudnnDescriptors descriptors(kShape, DType::bf16);
  MapShape out;
  check(cudnnGetConvolution2dForwardOutputDim(descriptors.convolution.get(), descriptors.x.get(),
                                              descriptors.weight.get(), &out.images, &out.channels, &out.height,
                                              &out.width),
        "in a test");
  EXPECT_EQ((std::array{out.images, out.height, out.width, out.channels}), (std::array{2, 6, 6, 16}));

  cudnnDataType_t type{};
  std::array<int, 4> extents{};
  std::array<int, 4> strides{};
  int rank = 0;
  check(cudnnGetTensorNdDescriptor(descriptors.y.get(), 4, &type, &rank, extents.data(), strides.data()), "in a test");
  EXPECT_EQ(type, CUDNN_DATA_BFLOAT16);
  EXPECT_EQ(strides, (std::array{out.offset(1, 0, 0), 1, out.offset(0, 1, 0), out.offset(0, 0, 1)}));
}

TEST(CudnnDescriptors, ForbidTf32UnlessItIsAskedFor) {
  ConvShape shape = kShape;
  for (const bool tf32 : {false, true}) {
    shape.tf32 = tf32;
    cudnnMathType_t math{};
    check(cudnnGetConvolutionMathType(CudnnDescriptors(shape, DType::f32).convolution.get(), &math), "in a test");
    EXPECT_EQ(math, tf32 ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH);
  }
}

TEST(CudnnDescriptors, AnAlgorithmKeepsItsArithmeticUnlessThatRoundsMore) {
  const ConvShape shape{{1, 4, 4, 8}, 8};
  EXPECT_EQ(CudnnDescriptors(shape, DType::bf16).math_for(CUDNN_DEFAULT_MATH), CUDNN_DEFAULT_MATH);
  EXPECT_EQ(CudnnDescriptors(shape, DType::bf16).math_for(CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION), CUDNN_TENSOR_OP_MATH);
  EXPECT_EQ(CudnnDescriptors(shape, DType::f32).math_for(CUDNN_DEFAULT_MATH), CUDNN_FMA_MATH);
}

}  // namespace
}  // namespace infoflow::kernels::cuda

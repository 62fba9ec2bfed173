// A convolution in cuDNN's terms. Building the descriptors needs no GPU.
#pragma once

#include <cudnn.h>
#include <fmt/core.h>

#include <memory>
#include <stdexcept>

#include "kernels/convolution.h"

namespace infoflow::kernels::cuda {

inline void check(cudnnStatus_t status, const char* action) {
  if (status != CUDNN_STATUS_SUCCESS) {
    throw std::runtime_error(fmt::format("cuDNN failed {}: {}", action, cudnnGetErrorString(status)));
  }
}

struct CudnnDescriptors {
  std::shared_ptr<cudnnTensorStruct> x, y;
  std::shared_ptr<cudnnFilterStruct> weight;
  std::shared_ptr<cudnnConvolutionStruct> convolution;
  cudnnMathType_t math;

  CudnnDescriptors(const ConvShape& shape, DType dtype)
      : x(describe(shape.in, dtype)),
        y(describe(shape.out(), dtype)),
        weight(create(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor)),
        convolution(create(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor)),
        // cuDNN rounds fp32 to tf32 unless it is told not to.
        math(dtype == DType::bf16 || shape.tf32 ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH) {
    const Window& window = shape.window;
    check(cudnnSetFilter4dDescriptor(weight.get(), type_of(dtype), CUDNN_TENSOR_NHWC, shape.filters, shape.in.channels,
                                     window.height, window.width),
          "describing a filter");
    check(cudnnSetConvolution2dDescriptor(convolution.get(), window.padding, window.padding, window.stride,
                                          window.stride, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT),
          "describing a convolution");
    check(cudnnSetConvolutionMathType(convolution.get(), math), "choosing the arithmetic");
  }

  // An algorithm is ranked, and deterministic, with its own arithmetic. That must not round more than was asked for.
  cudnnMathType_t math_for(cudnnMathType_t ranked) const {
    return math == CUDNN_FMA_MATH || ranked == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION ? math : ranked;
  }

 private:
  static cudnnDataType_t type_of(DType dtype) { return dtype == DType::bf16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT; }

  template <class T>
  static std::shared_ptr<T> create(cudnnStatus_t (*make)(T**), cudnnStatus_t (*destroy)(T*)) {
    T* descriptor = nullptr;
    check(make(&descriptor), "creating a descriptor");
    return {descriptor, destroy};
  }
  static std::shared_ptr<cudnnTensorStruct> describe(const MapShape& shape, DType dtype) {
    auto tensor = create(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
    check(cudnnSetTensor4dDescriptor(tensor.get(), CUDNN_TENSOR_NHWC, type_of(dtype), shape.images, shape.channels,
                                     shape.height, shape.width),
          "describing a tensor");
    return tensor;
  }
};

}  // namespace infoflow::kernels::cuda

#include "apps/python/dlpack.h"

#include <algorithm>

#include "kernels/cuda/runtime.h"

namespace infoflow::python {
namespace {

struct TypeName {
  DType ours;
  nb::dlpack::dtype theirs;
};

const std::array kTypes{
    TypeName{.ours = DType::f32, .theirs = nb::dtype<float>()},
    TypeName{.ours = DType::bf16,
             .theirs = {.code = static_cast<std::uint8_t>(nb::dlpack::dtype_code::Bfloat), .bits = 16, .lanes = 1}},
    TypeName{.ours = DType::i32, .theirs = nb::dtype<int>()},
    TypeName{.ours = DType::u8, .theirs = nb::dtype<std::uint8_t>()},
};

DType dtype_of(const Array& array) {
  const auto* found = std::ranges::find(kTypes, array.dtype(), &TypeName::theirs);
  require<UsageError>(found != kTypes.end(), "a tensor must hold float32, bfloat16, int32 or uint8");
  return found->ours;
}

// The number of elements from an array's first to its last.
int span_of(const Array& array) {
  require<UsageError>(array.size() > 0, "a tensor cannot be empty");
  std::int64_t span = 1;
  for (std::size_t axis = 0; axis < array.ndim(); ++axis) {
    require<UsageError>(array.stride(axis) >= 0, "a tensor cannot have a negative stride");
    span += static_cast<std::int64_t>(array.shape(axis) - 1) * array.stride(axis);
  }
  require<UsageError>(span <= kMaxElements && array.size() <= kMaxElements,
                      "a tensor cannot span more than {} elements: use a smaller batch", kMaxElements);
  return static_cast<int>(span);
}

}  // namespace

Device device_of(const Array& array) {
  if (array.device_type() == nb::device::cpu::value) return Device::cpu();
  require<UsageError>(array.device_type() == nb::device::cuda::value, "a tensor must be on a CPU or an NVIDIA GPU");
  return Device::cuda(array.device_id());
}

Tensor borrow_dense(const Array& array) {
  int inner = span_of(array);
  Shape shape;
  for (std::size_t axis = 0; axis < array.ndim(); ++axis) {
    shape.push_back(static_cast<int>(array.shape(axis)));
    inner /= shape.back();
    require<UsageError>(shape.back() == 1 || array.stride(axis) == inner, "a tensor must be contiguous");
  }
  require<UsageError>(reinterpret_cast<std::uintptr_t>(array.data()) % 16 == 0, "a tensor must be aligned to 16 bytes");
  return borrow(array.data(), shape, dtype_of(array), device_of(array));
}

StridedMap borrow_map(const Array& array) {
  require<UsageError>(array.ndim() == 4, "a map must have four axes, not {}", array.ndim());
  const auto extent = [&](int axis) { return static_cast<int>(array.shape(axis)); };
  // An axis of one element may have any stride.
  const auto stride = [&](int axis) { return extent(axis) == 1 ? 0 : static_cast<int>(array.stride(axis)); };
  return {.elements = borrow(array.data(), {span_of(array)}, dtype_of(array), device_of(array)),
          .shape = {.images = extent(0), .height = extent(2), .width = extent(3), .channels = extent(1)},
          .strides = {.image = stride(0), .row = stride(2), .column = stride(3), .channel = stride(1)}};
}

Storage storage_of(const Array& array) {
  return {.data = static_cast<std::byte*>(array.data()), .owner = std::make_shared<Array>(array)};
}

nb::object to_dlpack(const Tensor& tensor) {
  if (!tensor) return nb::none();
  const std::vector<std::size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const nb::capsule owner(new Tensor(tensor.detach()), [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
  const bool on_gpu = tensor.device().is_cuda();
  return nb::cast(Array(tensor.out().data, shape.size(), shape.data(), owner, nullptr,
                        std::ranges::find(kTypes, tensor.dtype(), &TypeName::ours)->theirs,
                        on_gpu ? nb::device::cuda::value : nb::device::cpu::value,
                        on_gpu ? kernels::cuda::gpu().index : 0));
}

}  // namespace infoflow::python

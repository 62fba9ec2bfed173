#include "engine/tensor.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "engine/autograd.h"
#include "engine/recording.h"
#include "kernels/cuda/runtime.h"

namespace infoflow {
namespace {

void transfer(Device device, void* to, const void* from, std::size_t bytes) {
  if (device.is_cuda()) return kernels::cuda::copy(to, from, bytes);
  memcpy(to, from, bytes);
}

void require_not_recording() {
  require(Recording::current() == nullptr,
          "a tensor cannot be read or assigned on the host while a step is being recorded");
}

}  // namespace

int count_elements(const Shape& shape) {
  std::int64_t count = 1;
  for (const int extent : shape) {
    count *= extent;
    if (extent <= 0) fail("a tensor cannot have the shape {}", to_string(shape));
    if (count > kMaxElements)
      fail("a tensor of shape {} has more than {} elements: use a smaller batch, image size or model", to_string(shape),
           kMaxElements);
  }
  return static_cast<int>(count);
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

Tensor::Tensor(Shape shape, DType dtype, Device device)
    : shape_(std::move(shape)), count_(count_elements(shape_)), dtype_(dtype), device_(device) {}

Tensor Tensor::persistent(const Shape& shape, DType dtype, Device device) {
  Tensor tensor(shape, dtype, device);
  tensor.storage_ = Storage::allocate(device, tensor.bytes());
  return tensor;
}

Tensor Tensor::empty(Shape shape, DType dtype, Device device) {
  Recording* recording = Recording::current();
  if (recording == nullptr) return persistent(shape, dtype, device);
  Tensor tensor(std::move(shape), dtype, device);
  tensor.storage_ = recording->temporary(tensor.bytes());
  return tensor;
}

Tensor Tensor::zeros(const Shape& shape, DType dtype, Device device) {
  Tensor tensor = persistent(shape, dtype, device);
  tensor.upload(std::vector<std::byte>(tensor.bytes()));
  return tensor;
}

Tensor Tensor::scalar(float value, Device device) { return from(std::vector{value}, {}, device); }

int Tensor::resolve_axis(int axis) const {
  require(axis >= -rank() && axis < rank(), "a tensor of shape {} has no axis {}", to_string(shape_), axis);
  return axis < 0 ? axis + rank() : axis;
}

MapShape Tensor::map_shape() const {
  require(rank() == 4, "expected a map of [images, height, width, channels], not {}", to_string(shape_));
  return {.images = shape_[0], .height = shape_[1], .width = shape_[2], .channels = shape_[3]};
}

Tensor Tensor::reshape(Shape shape) const {
  if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
    *free = 1;
    *free = std::max(1, count_ / count_elements(shape));
  }
  require(count_elements(shape) == count_, "cannot reshape {} to {}", to_string(shape_), to_string(shape));
  Tensor result = *this;
  result.shape_ = std::move(shape);
  return result;
}

Tensor Tensor::detach() const {
  Tensor result = *this;
  result.node_.reset();
  return result;
}

Tensor Tensor::region(int offset, Shape shape) const {
  Tensor result(std::move(shape), dtype_, device_);
  result.storage_ = storage_;
  result.offset_ = offset_ + static_cast<std::size_t>(offset) * size_of(dtype_);
  require(offset >= 0 && result.count_ <= count_ - offset && result.offset_ % 16 == 0,
          "{} elements at {} are not an aligned region of {}", result.count_, offset, to_string(shape_));
  return result;
}

bool Tensor::requires_gradient() const { return node_ && !node_->frozen; }
bool Tensor::is_frozen() const { return node_ && node_->frozen; }

kernels::View Tensor::view() const {
  if (!storage_) return {};
  if (Recording* recording = Recording::current(); recording != nullptr && storage_->owner) recording->keep(storage_);
  return {storage_->data + offset_, count_, dtype_};
}

void Tensor::upload(std::span<const std::byte> data) const {
  require(data.size() == bytes(), "{} bytes do not fill a tensor of shape {}", data.size(), to_string(shape_));
  transfer(device_, storage_->data + offset_, data.data(), bytes());
}

template <class T>
std::vector<T> Tensor::download() const {
  require_not_recording();
  std::vector<T> values(count_);
  transfer(device_, values.data(), storage_->data + offset_, bytes());
  return values;
}

std::vector<float> Tensor::to_floats() const {
  require(storage_ && (dtype_ == DType::f32 || dtype_ == DType::bf16), "the tensor does not hold floats");
  if (dtype_ == DType::f32) return download<float>();
  std::vector<float> values(count_);
  std::ranges::transform(download<bf16>(), values.begin(), [](bf16 value) { return float(value); });
  return values;
}

std::vector<int> Tensor::to_ints() const {
  require(storage_ && dtype_ == DType::i32, "the tensor does not hold ints");
  return download<int>();
}

float Tensor::item() const {
  require(count_ == 1, "a tensor of shape {} is not one number", to_string(shape_));
  return to_floats()[0];
}

void Tensor::assign(const std::vector<float>& values) const {
  require_not_recording();
  require(dtype_ == DType::f32 || dtype_ == DType::bf16, "the tensor does not hold floats");
  if (dtype_ == DType::bf16) {
    return upload(std::as_bytes(std::span<const bf16>(std::vector<bf16>(values.begin(), values.end()))));
  }
  upload(std::as_bytes(std::span(values)));
  if (node_ && node_->bf16_copy) node_->bf16_copy.assign(values);
}

void Tensor::assign(const std::vector<int>& values) const {
  require_not_recording();
  require(dtype_ == DType::i32, "the tensor does not hold ints");
  upload(std::as_bytes(std::span(values)));
}

void Tensor::assign(std::span<const std::uint8_t> values) const {
  require_not_recording();
  require(dtype_ == DType::u8, "the tensor does not hold bytes");
  upload(std::as_bytes(values));
}

}  // namespace infoflow

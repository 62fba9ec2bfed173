// A dense, row-major array on a device. Copies share the data. Maps are NHWC.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/error.h"
#include "engine/storage.h"

namespace infoflow {

using Shape = std::vector<int>;

// Kernels index with ints, so a larger tensor is refused.
inline constexpr int kMaxElements = 2'000'000'000;

int count_elements(const Shape& shape);
std::string to_string(const Shape& shape);

struct GradientNode;

class Tensor {
 public:
  Tensor() = default;

  // Uninitialised. While a Program is being recorded, this is a temporary whose memory the Program plans.
  static Tensor empty(Shape shape, DType dtype, Device device);
  // Uninitialised, and never a temporary.
  static Tensor persistent(const Shape& shape, DType dtype, Device device);
  // These three are filled at once, also while recording.
  static Tensor zeros(const Shape& shape, DType dtype, Device device);
  static Tensor scalar(float value, Device device);
  template <class T>
  static Tensor from(const std::vector<T>& values, const Shape& shape, Device device) {
    static_assert(std::is_same_v<T, float> || std::is_same_v<T, int> || std::is_same_v<T, std::uint8_t>);
    Tensor tensor = persistent(shape,
                               std::is_same_v<T, float> ? DType::f32
                               : sizeof(T) == 1         ? DType::u8
                                                        : DType::i32,
                               device);
    tensor.upload(std::as_bytes(std::span(values)));
    return tensor;
  }

  explicit operator bool() const { return storage_ != nullptr; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  // A negative axis counts from the end.
  int extent(int axis) const { return shape_[resolve_axis(axis)]; }
  int resolve_axis(int axis) const;
  int count() const { return count_; }
  DType dtype() const { return dtype_; }
  Device device() const { return device_; }
  MapShape map_shape() const;

  // The same data and the same gradient. One extent may be -1.
  Tensor reshape(Shape shape) const;
  // The same data, cut off from the gradient.
  Tensor detach() const;
  // The elements from `offset` on, which must be aligned to 16 bytes. Shares the data, and has no gradient.
  Tensor region(int offset, Shape shape) const;

  // Copies to and from the host, after all queued work. Not allowed while recording.
  std::vector<float> to_floats() const;
  std::vector<int> to_ints() const;
  float item() const;
  void assign(const std::vector<float>& values) const;
  void assign(const std::vector<int>& values) const;
  void assign(std::span<const std::uint8_t> values) const;

  // An undefined tensor gives an absent view.
  kernels::In in() const { return {view()}; }
  kernels::Out out() const { return {view()}; }

  // False for a frozen parameter.
  bool requires_gradient() const;
  bool is_frozen() const;
  const std::shared_ptr<GradientNode>& node() const { return node_; }
  void set_node(std::shared_ptr<GradientNode> node) { node_ = std::move(node); }

 private:
  Tensor(Shape shape, DType dtype, Device device);
  std::size_t bytes() const { return static_cast<std::size_t>(count_) * size_of(dtype_); }
  kernels::View view() const;
  void upload(std::span<const std::byte> data) const;
  template <class T>
  std::vector<T> download() const;

  std::shared_ptr<Storage> storage_;
  std::size_t offset_ = 0;  // in bytes
  Shape shape_;
  int count_ = 0;
  DType dtype_ = DType::f32;
  Device device_;
  std::shared_ptr<GradientNode> node_;
};

}  // namespace infoflow

#include "tests/kernels/rig.h"

#include <algorithm>
#include <cmath>

#include "kernels/cuda/runtime.h"

namespace infoflow {
namespace {

constexpr std::size_t kGuardBytes = 256;
constexpr std::byte kPoison{0xff};

template <class Visit>
void with_element_type(DType type, Visit visit) {
  if (type == DType::i32) return visit(int{});
  if (type == DType::u8) return visit(std::uint8_t{});
  with_float_type(type, [&]<class T>() { visit(T{}); });
}

std::string case_name(const testing::TestParamInfo<KernelTest::ParamType>& info) {
  return machines_under_test()[std::get<0>(info.param)].name +
         (std::get<1>(info.param) == DType::bf16 ? "_bf16" : "_fp32");
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(On, KernelTest,
                         testing::Combine(testing::Range(0, static_cast<int>(machines_under_test().size())),
                                          testing::Values(DType::f32, DType::bf16)),
                         case_name);

double round_to_bf16(double value) { return float(bf16(static_cast<float>(value))); }

void KernelTest::SetUp() {
  const Machine machine = machines_under_test()[std::get<0>(GetParam())];
  if (const std::string reason = machine.prepare(); !reason.empty()) GTEST_SKIP() << reason;
  backend_ = machine.backend;
  if (backend_ == kernels::Backend::cuda && dtype() == DType::bf16 && !kernels::cuda::gpu().has_bf16()) {
    GTEST_SKIP() << "this GPU has no bf16";
  }
}

void KernelTest::TearDown() {
  for (const Buffer& buffer : buffers_) {
    std::vector<std::byte> guards(2 * buffer.guard);
    if (buffer.guard > 0) {
      transfer(guards.data(), buffer.memory, buffer.guard);
      transfer(&guards[buffer.guard], buffer.memory + buffer.guard + buffer.view.bytes(), buffer.guard);
    }
    EXPECT_TRUE(guards == std::vector(guards.size(), kPoison))
        << "a kernel wrote outside a buffer of " << buffer.view.count;
    backend_ == kernels::Backend::cuda ? kernels::cuda::release(buffer.memory) : std::free(buffer.memory);
  }
}

void KernelTest::transfer(void* to, const void* from, std::size_t bytes) const {
  if (backend_ == kernels::Backend::cuda) return kernels::cuda::copy(to, from, bytes);
  memcpy(to, from, bytes);
}

Values KernelTest::random(int count, double scale, double offset, DType type) {
  std::normal_distribution normal(offset, scale);
  Values values(count);
  for (double& value : values) {
    value = type == DType::bf16 ? round_to_bf16(normal(random_)) : static_cast<float>(normal(random_));
  }
  return values;
}

kernels::View KernelTest::allocate(int count, DType type, std::size_t guard, const Values& values) {
  std::vector<std::byte> bytes(2 * guard + static_cast<std::size_t>(count) * size_of(type), kPoison);
  with_element_type(type, [&]<class T>(T /*zero*/) {
    for (std::size_t index = 0; index < values.size(); ++index) {
      const auto element = T(static_cast<float>(values[index]));
      memcpy(&bytes[guard + index * sizeof(T)], &element, sizeof(T));
    }
  });
  auto* memory = static_cast<std::byte*>(backend_ == kernels::Backend::cuda ? kernels::cuda::allocate(bytes.size())
                                                                            : std::malloc(bytes.size()));
  transfer(memory, bytes.data(), bytes.size());
  return buffers_.emplace_back(Buffer{memory, guard, {memory + guard, count, type}}).view;
}

// Inputs have no guard bands, so that a sanitizer sees a read past their ends.
kernels::In KernelTest::input(const Values& values, DType type) {
  return {allocate(static_cast<int>(values.size()), type, 0, values)};
}
kernels::Out KernelTest::output(int count, DType type) { return {allocate(count, type, kGuardBytes, {})}; }
kernels::Out KernelTest::state(const Values& values, DType type) {
  return {allocate(static_cast<int>(values.size()), type, kGuardBytes, values)};
}

kernels::Sink KernelTest::sink(int count, DType type) {
  if (random_int(0, 1) == 0) return {output(count, type), false};
  const Values before = random(count, 0.1, 0, type);
  const kernels::Out out = state(before, type);
  buffers_.back().before = before;
  return {out, true};
}

Values KernelTest::read(const kernels::View& view) const {
  Values values;
  with_element_type(view.dtype, [&]<class T>(T /*zero*/) {
    std::vector<T> elements(view.count);
    transfer(elements.data(), view.data, view.bytes());
    for (const T element : elements) values.push_back(static_cast<float>(element));
  });
  return values;
}

void KernelTest::expect(const char* what, const kernels::View& view, Values expected, double slack,
                        DType arithmetic) const {
  const Values actual = read(view);
  ASSERT_EQ(actual.size(), expected.size()) << what;
  const Values& before =
      std::ranges::find(buffers_, view.data, [](const Buffer& buffer) { return buffer.view.data; })->before;
  double largest = 1e-30;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    largest = std::max(largest, std::abs(expected[index]));
    expected[index] += before.empty() ? 0 : before[index];
    largest = std::max(largest, std::abs(expected[index]));
  }
  ASSERT_TRUE(std::isfinite(largest)) << what << " is expected to be infinite, which would allow any error";
  // In fp32 a sum of many terms gathers several roundings.
  const double rounding = view.dtype == DType::i32                                 ? 0
                          : view.dtype == DType::bf16 || arithmetic == DType::bf16 ? 0x1p-8
                                                                                   : 4e-6;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    ASSERT_LE(std::abs(actual[index] - expected[index]), slack * rounding * largest)
        << what << '[' << index << "] of " << expected.size() << " is " << actual[index] << ", not " << expected[index];
  }
}

}  // namespace infoflow

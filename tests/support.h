// What the engine's and the trainer's tests share.
#pragma once

#include <gmock/gmock.h>

#include <cmath>

#include "engine/ops.h"
#include "tests/scratch_folder.h"

namespace infoflow {

// Runs on the CPU, and on a GPU if there is one.
class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    try {
      device = Target::choose(GetParam(), "fp32").device;
    } catch (const std::runtime_error& error) {
      GTEST_SKIP() << error.what();
    }
  }

  Tensor normal(const Shape& shape) { return random_normal({{1, ++draws_}, {}, device}, shape); }

  Device device;

 private:
  std::uint32_t draws_ = 0;
};

#define ON_EACH_DEVICE(Suite) \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::Values("cpu", "cuda"), [](const auto& chosen) { return chosen.param; })

// Matches a function that throws an error whose message has this text.
template <class Error = std::runtime_error>
auto fails_with(const std::string& text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

// |a - b| / |b|
inline double relative_error(const std::vector<float>& a, const std::vector<float>& b) {
  double difference = 0;
  double size = 0;
  for (std::size_t index = 0; index < std::max(a.size(), b.size()); ++index) {
    difference += std::pow(a.at(index) - b.at(index), 2);
    size += std::pow(b[index], 2);
  }
  return std::sqrt(difference / size);
}

}  // namespace infoflow

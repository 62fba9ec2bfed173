// Runs one table of kernel cases on every back end, in fp32 and bf16, against float64 values.
// Outputs and workspaces start as NaN, between guard bands.
#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <random>

#include "kernels/dispatch.h"
#include "tests/reference/reference.h"

namespace infoflow {

struct Machine {
  std::string name;
  kernels::Backend backend;
  std::function<std::string()> prepare;  // returns why it cannot be used, or nothing
};

// Each test program defines this.
std::vector<Machine> machines_under_test();

using reference::Values;

double round_to_bf16(double value);

class KernelTest : public testing::TestWithParam<std::tuple<int, DType>> {
 protected:
  void SetUp() override;
  void TearDown() override;

  static DType dtype() { return std::get<1>(GetParam()); }
  kernels::Backend backend() const { return backend_; }
  int random_int(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }
  // Normal values that `type` holds exactly.
  Values random(int count, double scale = 1, double offset = 0, DType type = dtype());

  kernels::In input(const Values& values, DType type = dtype());
  kernels::In ints(const std::vector<int>& values, DType type = DType::i32) {
    return input({values.begin(), values.end()}, type);
  }
  kernels::Out output(int count, DType type = dtype());
  // Holds values that the kernel changes in place.
  kernels::Out state(const Values& values, DType type = DType::f32);
  // At random, one that overwrites NaN or one that adds to random values. `expect` allows for those.
  kernels::Sink sink(int count, DType type = dtype());

  template <class Query>
  kernels::Out workspace(const Query& query) {
    const std::int64_t floats = kernels::workspace_floats_on(backend_, query);
    return floats == 0 ? kernels::Out{} : output(static_cast<int>(floats), DType::f32);
  }
  template <class Call>
  void run(Call call) {
    if constexpr (kernels::NeedsWorkspace<Call>) {
      if (!call.workspace) call.workspace = workspace(call);
    }
    kernels::run_on(backend_, call);
  }

  Values read(const kernels::View& view) const;
  // No error may exceed `slack` roundings of the largest expected value, in the output's type or in `arithmetic`.
  void expect(const char* what, const kernels::View& view, Values expected, double slack = 1,
              DType arithmetic = DType::f32) const;

 private:
  struct Buffer {
    std::byte* memory;
    std::size_t guard;
    kernels::View view;
    Values before;
  };

  kernels::View allocate(int count, DType type, std::size_t guard, const Values& values);
  void transfer(void* to, const void* from, std::size_t bytes) const;

  kernels::Backend backend_ = kernels::Backend::cpu;
  std::mt19937 random_{1};
  std::deque<Buffer> buffers_;
};

}  // namespace infoflow

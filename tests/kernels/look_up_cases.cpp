#include <algorithm>

#include "kernels/look_up.h"
#include "tests/kernels/rig.h"

namespace infoflow::kernels {
namespace {

TEST_P(KernelTest, LookUp) {
  constexpr int kRows = 7;
  constexpr int kEntries = 41;
  for (const DType type : {dtype(), DType::i32, DType::u8}) {
    for (const auto& [table_columns, size] : {std::pair(1, 1), {1, 48}, {3, 1}, {5, 16}, {2, 1001}}) {
      Values table(kRows * table_columns * size);
      for (double& value : table) value = random_int(0, 255);
      std::vector<int> rows;
      std::vector<int> columns;
      Values expected;
      for (int entry = 0; entry < kEntries; ++entry) {
        rows.push_back(random_int(0, kRows - 1));
        columns.push_back(random_int(0, table_columns - 1));
        std::copy_n(table.begin() + (rows.back() * table_columns + columns.back()) * size, size,
                    std::back_inserter(expected));
      }
      const LookUp call{.table = input(table, type),
                        .rows = ints(rows),
                        .columns = table_columns > 1 ? ints(columns) : In{},
                        .table_rows = kRows,
                        .table_columns = table_columns,
                        .out = output(kEntries * size, type)};
      run(call);
      EXPECT_EQ(read(call.out), expected) << size;
      const LookUp whole{.table = call.table, .out = output(call.table.count, type)};
      run(whole);
      EXPECT_EQ(read(whole.out), table) << size;
    }
  }
}

TEST_P(KernelTest, LookingOutsideATableGivesNanOrMinusOne) {
  LookUp call{.table = ints({1, 2, 3, 4}),
              .rows = ints({1, 2, -1, 0, 1}),
              .columns = ints({0, 0, 0, 2, -1}),
              .table_rows = 2,
              .table_columns = 2,
              .out = state(Values(5), DType::i32)};
  run(call);
  expect("ints", call.out, {3, -1, -1, -1, -1});
  call.table = input({1, 2, 3, 4});
  call.out = state(Values(5), dtype());
  run(call);
  EXPECT_EQ(std::ranges::count_if(read(call.out), [](double value) { return std::isnan(value); }), 4);
}

TEST_P(KernelTest, ExampleIdsFollowTheOrder) {
  ExampleIds call{{.count = 5, .stride = 6, .offset = 3}, ints({1}), output(3, DType::i32)};
  run(call);
  expect("in order", call.ids, {4, 0, 1});
  call = {{.count = 300, .shuffled = true, .random = {.seed = 4}, .stride = 300}, ints({2}), output(300, DType::i32)};
  run(call);
  Values expected;
  for (int image = 0; image < 300; ++image) expected.push_back(call.order.random.permuted(image, 300, 2));
  expect("shuffled", call.ids, expected);
}

}  // namespace
}  // namespace infoflow::kernels

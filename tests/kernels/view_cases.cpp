// The kernels that swap telltale cells between images, and that make views of them.
#include <algorithm>
#include <numeric>

#include "kernels/telltale.h"
#include "kernels/views.h"
#include "tests/kernels/rig.h"

namespace infoflow::kernels {
namespace {

constexpr int kImages = 3;

// The cell and the spot within it, of a grid that has `across` spots along a cell's side.
int spot_number(int row, int column, int across) {
  return ((row / across * kGridSide + column / across) * across + row % across) * across + column % across;
}

TEST_P(KernelTest, DescribePatches) {
  for (const int side : {16, 32, 64}) {
    const Values planes = random(kImages * 3 * side * side, 1, 0, DType::f32);
    const Values means = random(kImages * 3, 1, 0, DType::f32);
    const DescribePatches call{.planes = input(planes, DType::f32),
                               .means = input(means, DType::f32),
                               .side = side,
                               .cells = output(kImages * 32 * 32 * 3)};
    run(call);
    // As if the image had been enlarged to 64 pixels.
    Values expected(call.cells.count);
    for (int i = 0; i < kImages * 3 * 64 * 64; ++i) {
      const int plane = i / (64 * 64);
      const int y = i / 64 % 64;
      const int x = i % 64;
      const double value = planes[(plane * side + y * side / 64) * side + x * side / 64];
      expected[(plane / 3 * 32 * 32 + spot_number(y / 2, x / 2, 4)) * 3 + plane % 3] += (value - means[plane]) / 4;
    }
    expect("cells", call.cells, expected);
  }
}

TEST_P(KernelTest, DescribeBands) {
  for (const int side : {16, 32, 48}) {
    const int area = side * side;
    const int bins = side / 16;  // along a spot's side
    const Values spectra = random(kImages * 3 * area, 1, 0, DType::f32);
    const DescribeBands call{.spectra = input(spectra, DType::f32), .side = side, .cells = output(kImages * 256 * 3)};
    run(call);
    Values expected(call.cells.count);
    for (int i = 0; i < kImages * area; ++i) {
      if (i % area == 0) continue;
      const auto channel = [&](int c) { return spectra[(i / area * 3 + c) * area + i % area]; };
      const std::array colours{(channel(0) + channel(1) + channel(2)) / 3, channel(0) - channel(1),
                               channel(2) - (channel(0) + channel(1)) / 2};
      const int spot = i / area * 256 + spot_number(i % area / side / bins, i % side / bins, 2);
      for (int c = 0; c < 3; ++c) expected[3 * spot + c] += colours[c] * colours[c] / (bins * bins);
    }
    for (double& power : expected) power = std::log(power + DescribeBands::kPowerFloor) / 2 + 1;
    expect("cells", call.cells, expected);
  }
}

TEST_P(KernelTest, ShareTold) {
  for (const int classes : {2, 10, 203}) {
    constexpr int kRows = 70;
    const Values logits = random(kRows * classes, 3);
    const Values log_priors = random(classes, 1, 5, DType::f32);
    const ShareTold call{
        .logits = input(logits), .log_priors = input(log_priors, DType::f32), .shares = output(kRows, DType::f32)};
    run(call);
    Values expected(kRows, 1);
    for (int row = 0; row < kRows; ++row) {
      Values odds(classes);
      for (int label = 0; label < classes; ++label)
        odds[label] = std::exp(logits[row * classes + label] - log_priors[label]);
      const double total = std::accumulate(odds.begin(), odds.end(), 0.0);
      for (const double each : odds) expected[row] += each / total * std::log(each / total) / std::log(classes);
    }
    expect("shares", call.shares, expected);
  }
}

TEST_P(KernelTest, ChooseCells) {
  Values shares(kImages * kCells, 0.25);
  // In the first image a quarter of the cells stand out, and in the second one more, which is too many.
  std::fill_n(shares.begin() + 8, kCells / 4, 0.875);
  std::fill_n(shares.begin() + kCells, kCells / 4 + 1, 0.875);
  shares[2 * kCells + 62] = 0.5;
  shares[2 * kCells + 63] = 0.625;
  const ChooseCells call{.shares = input(shares, DType::f32),
                         .lots = input({0.5, 0.25, -0.125}, DType::f32),
                         .lead = 0.25F,
                         .chosen = output(kImages * kCells, DType::f32)};
  run(call);
  // The last image keeps its own cell, and still gives it to the one before.
  Values expected(shares.size());
  std::fill_n(expected.begin() + 8, kCells / 4, 1);
  expected[kCells + 63] = 1;
  expect("chosen", call.chosen, expected);
}

TEST_P(KernelTest, ChooseImages) {
  for (const double share : {0.125, 0.375}) {
    const ChooseImages call{.share = input({share}, DType::f32),
                            .lots = input({0.5, -0.5, 0.125}, DType::f32),
                            .least = 0.25F,
                            .chosen = output(kImages, DType::f32)};
    run(call);
    expect("chosen", call.chosen, share > 0.25 ? Values{1, 0, 1} : Values{0, 0, 0});
  }
}

TEST_P(KernelTest, SwapCells) {
  for (const int side : {16, 37, 64}) {
    const int area = side * side;
    const int margin = side / 32;
    const Values planes = random(kImages * 3 * area, 1, 0, DType::f32);
    Values chosen(kImages * kCells);
    for (double& cell : chosen) cell = random_int(0, 15) == 0 ? 1 : 0;
    chosen[0] = 1;
    const Values first = side == 16 ? Values() : Values{0, 1, 0};
    const SwapCells call{.planes = input(planes, DType::f32),
                         .chosen = input(chosen, DType::f32),
                         .first_chosen = first.empty() ? In{} : input(first, DType::f32),
                         .side = side,
                         .margin = margin,
                         .swapped = output(kImages * 3 * area, DType::f32)};
    run(call);
    const auto is_near_chosen = [&](int image, int y, int x) {
      for (int row = std::max(y - margin, 0); row <= std::min(y + margin, side - 1); ++row) {
        for (int column = std::max(x - margin, 0); column <= std::min(x + margin, side - 1); ++column) {
          if (chosen[image * kCells + row * kGridSide / side * kGridSide + column * kGridSide / side] == 1) return true;
        }
      }
      return false;
    };
    Values expected(planes.size());
    for (int i = 0; i < kImages * 3 * area; ++i) {
      const int image = i / (3 * area);
      const bool is_swapped =
          i % area == 0 && !first.empty() ? first[image] == 1 : is_near_chosen(image, i % area / side, i % side);
      expected[i] = planes[(i + (is_swapped ? 3 * area : 0)) % planes.size()];
    }
    expect("swapped", call.swapped, expected);
  }
}

TEST_P(KernelTest, PlanViews) {
  constexpr int kViews = 400;
  constexpr int kSide = 20;
  const PlanViews call{.random = {.seed = 1, .stream = 2},
                       .step = ints({3}),
                       .side = kSide,
                       .least_area = 0.4F,
                       .jitter = 0.25F,
                       .flip = true,
                       .plans = output(kViews * kViewPlanFloats, DType::f32)};
  run(call);
  const Values plans = read(call.plans);
  double total_area = 0;
  int mirrored = 0;
  for (int view = 0; view < kViews; ++view) {
    const double* plan = &plans[view * kViewPlanFloats];
    for (const double* axis : {plan, plan + 2}) {
      // The outer edges of the first and the last pixel lie within the image.
      for (const double edge : {-0.5, kSide - 0.5})
        EXPECT_NEAR(axis[0] + axis[1] * edge, (kSide - 1) / 2.0, kSide / 2.0 + 1e-3);
    }
    total_area += std::abs(plan[1] * plan[3]);
    mirrored += plan[3] < 0 ? 1 : 0;
    for (const double change : {plan[4] - 1, plan[5], plan[6] - 1}) EXPECT_LE(std::abs(change), 0.25);
  }
  EXPECT_NEAR(total_area / kViews, 0.7, 0.03);
  EXPECT_NEAR(mirrored, kViews / 2.0, 40);
}

TEST_P(KernelTest, RenderViews) {
  for (const int side : {5, 32}) {
    const Values images = random(kImages * side * side * 3);
    Values plans;
    for (int view = 0; view < 2 * kImages; ++view) {
      const bool mirrored = view % 2 == 1;
      plans.insert(plans.end(), {view * 0.25 - 0.25, 0.75, mirrored ? side - 0.75 : 0.5, mirrored ? -0.875 : 0.625,
                                 1 + view / 8.0, view / -16.0, 1.25 - view / 4.0});
    }
    const RenderViews call{.images = input(images),
                           .plans = input(plans, DType::f32),
                           .side = side,
                           .rendered = output(2 * kImages * side * side * 3)};
    run(call);
    Values expected;
    for (int pixel = 0; pixel < 2 * kImages * side * side; ++pixel) {
      const int view = pixel / (side * side);
      const double* plan = &plans[view * kViewPlanFloats];
      const int row = pixel / side % side;
      const double y = std::clamp(plan[0] + plan[1] * row, 0.0, side - 1.0);
      const double x = std::clamp(plan[2] + plan[3] * (pixel % side), 0.0, side - 1.0);
      const auto tent = [](double distance) { return std::max(0.0, 1 - std::abs(distance)); };
      std::array<double, 3> colour{};
      for (int from_y = static_cast<int>(y); from_y < std::min(y + 1, 1.0 * side); ++from_y) {
        for (int i = 0; i < 3 * side; ++i) {
          const int from_x = i / 3;
          colour[i % 3] +=
              tent(y - from_y) * tent(x - from_x) * images[(view % kImages * side + from_y) * side * 3 + i];
        }
      }
      const double grey = (colour[0] + colour[1] + colour[2]) / 3;
      for (const double value : colour) expected.push_back(plan[4] * (grey + plan[6] * (value - grey)) + plan[5]);
    }
    expect("rendered", call.rendered, expected);
  }
}

}  // namespace
}  // namespace infoflow::kernels

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "kernels/strided_sample.h"
#include "tests/kernels/rig.h"

namespace infoflow::kernels {
namespace {

struct ResizeCase {
  MapShape in;
  int height, width;
};

const std::vector<ResizeCase> kCases{{{1, 1, 1, 1}, 1, 1},     {{2, 1, 1, 8}, 5, 3},    {{9, 8, 8, 32}, 16, 16},
                                     {{2, 3, 5, 3}, 7, 11},    {{2, 9, 7, 24}, 4, 3},   {{1, 2, 2, 136}, 4, 4},
                                     {{3, 18, 17, 5}, 18, 17}, {{1, 2, 3, 16}, 29, 31}, {{1, 6, 6, 2}, 1, 1},
                                     {{1, 2, 2, 520}, 3, 3},   {{1, 19, 19, 8}, 75, 75}};

// Source coordinates are computed in fp32, as in PyTorch.
constexpr double kSlack = 2;

TEST_P(KernelTest, Upsample) {
  std::vector<ResizeCase> cases = kCases;
  for (int extra = 0; extra < 8; ++extra) {
    cases.push_back(
        {{1, random_int(1, 12), random_int(1, 12), random_int(1, 9)}, random_int(1, 20), random_int(1, 20)});
  }
  for (const auto& [in, height, width] : cases) {
    for (const bool align_corners : {false, true}) {
      SCOPED_TRACE(fmt::format("{}x{} to {}x{}, align_corners {}", in.height, in.width, height, width, align_corners));
      const Resize resize(in, height, width, align_corners);
      const Values x = random(in.count());
      const Values dy = random(resize.out.count());
      const reference::Differentiated expected = reference::upsample(in, height, width, align_corners, x, dy);
      const UpsampleForward forward{resize, input(x), output(resize.out.count())};
      run(forward);
      expect("y", forward.y, expected.y, kSlack);
      const UpsampleBackward backward{resize, input(dy), sink(in.count())};
      run(backward);
      expect("dx", backward.dx, expected.dx, kSlack);
    }
  }
}

// An NHWC map's values where the strides put them, with NaN in the gaps.
Values laid_out(const Values& map, const MapShape& in, const MapStrides& strides) {
  const auto place = [&](int index) {
    const int pixel = index / in.channels;
    return pixel / in.area() * strides.image + pixel / in.width % in.height * strides.row +
           pixel % in.width * strides.column + index % in.channels * strides.channel;
  };
  Values values(place(in.count() - 1) + 1, std::nan(""));
  for (int index = 0; index < in.count(); ++index) values[place(index)] = map[index];
  return values;
}

// Against upsampling the whole map and then picking from it.
TEST_P(KernelTest, Sample) {
  for (const auto& [in, height, width] : kCases) {
    for (const int samples : {1, 14, 70}) {
      SCOPED_TRACE(fmt::format("{}x{} to {}x{}, {} samples", in.height, in.width, height, width, samples));
      const bool align_corners = samples == 14;
      const Resize resize(in, height, width, align_corners);
      std::vector<int> positions(static_cast<std::size_t>(in.images) * samples);
      for (int& position : positions) position = random_int(0, height * width - 1);
      const Values map = random(in.count());
      const Values dfeatures = random(in.images * samples * in.channels);
      const auto place = [&, channels = in.channels](std::size_t feature) {
        return (feature / channels / samples * resize.out.area() + positions[feature / channels]) * channels +
               feature % channels;
      };
      Values dy(resize.out.count());
      for (std::size_t feature = 0; feature < dfeatures.size(); ++feature) dy[place(feature)] += dfeatures[feature];
      const reference::Differentiated whole = reference::upsample(in, height, width, align_corners, map, dy);
      Values features(dfeatures.size());
      for (std::size_t feature = 0; feature < features.size(); ++feature) features[feature] = whole.y[place(feature)];

      const SampleForward forward{resize, input(map), ints(positions), output(static_cast<int>(features.size()))};
      run(forward);
      expect("features", forward.features, features, kSlack);
      const SampleBackward backward{resize, input(dfeatures), forward.positions, sink(in.count())};
      run(backward);
      expect("dmap", backward.dmap, whole.dx, kSlack);

      const int image = in.area() * in.channels;
      const MapStrides nhwc{.image = image, .row = in.width * in.channels, .column = in.channels, .channel = 1};
      const MapStrides nchw{.image = image, .row = in.width, .column = 1, .channel = in.area()};
      const MapStrides sliced{.image = 3 * image, .row = 2, .column = 2 * in.height, .channel = 2 * in.area() + 1};
      for (const MapStrides& strides : {nhwc, nchw, sliced}) {
        const StridedSampleForward strided{
            .resize = resize,
            .strides = strides,
            .map = input(laid_out(map, in, strides), samples == 14 ? DType::f32 : dtype()),
            .positions = forward.positions,
            .features = output(forward.features.count)};
        run(strided);
        expect("strided features", strided.features, features, kSlack);
      }
      Values scaled = whole.dx;
      for (double& value : scaled) value *= -3;
      for (const MapStrides& strides : {nhwc, nchw}) {
        const StridedSampleBackward strided{.resize = resize,
                                            .strides = strides,
                                            .dfeatures = backward.dfeatures,
                                            .positions = forward.positions,
                                            .scale = input({-3}, DType::f32),
                                            .dmap = sink(in.count(), samples == 14 ? DType::f32 : dtype())};
        run(strided);
        expect("strided dmap", strided.dmap, laid_out(scaled, in, strides), kSlack);
      }
    }
  }
}

TEST_P(KernelTest, PositionsAreUniformIndependentAndWithinReach) {
  constexpr int kSamples = 6000;
  constexpr int kHeight = 3;
  constexpr int kWidth = 5;
  for (const int reach : {0, 1}) {
    const DrawPositions call{
        {3, 4}, ints({7}), kHeight, kWidth, reach, output(kSamples, DType::i32), output(2 * kSamples, DType::i32)};
    run(call);
    const Values joint = read(call.joint);
    const Values pairs = read(call.pairs);
    std::set<std::pair<int, int>> seen;
    for (std::size_t sample = 0; sample < kSamples; ++sample) {
      ASSERT_EQ(pairs[2 * sample], joint[sample]);
      const auto [own, other] = *seen.emplace(joint[sample], pairs[2 * sample + 1]).first;
      ASSERT_TRUE(reach == 0 ||
                  (std::abs(own / kWidth - other / kWidth) <= 1 && std::abs(own % kWidth - other % kWidth) <= 1));
    }
    EXPECT_EQ(seen.size(), reach == 0 ? 15 * 15 : 7 * 13);
    for (int position = 0; position < kHeight * kWidth; ++position) {
      EXPECT_NEAR(std::ranges::count(joint, position), 400, 80);
    }
    EXPECT_EQ(joint[5], below(call.random.bits(7, 5)[0], kHeight) * kWidth + below(call.random.bits(7, 5)[1], kWidth));
  }
}

}  // namespace
}  // namespace infoflow::kernels

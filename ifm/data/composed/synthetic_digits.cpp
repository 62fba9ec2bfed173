// Each digit is a few strokes through control points, bent, slanted and thickened at random.
#include <algorithm>
#include <complex>
#include <utility>

#include "engine/ops.h"
#include "ifm/data/composed/materials.h"

namespace infoflow {
namespace {

constexpr int kTrain = 16'000;
constexpr int kHeldOut = 2'000;

using Point = std::complex<float>;  // x + iy, with y down
using Stroke = std::vector<Point>;

// On a grid of -3 to 3 across and -5 to 5 down. Some digits have two styles.
const std::array<std::vector<std::vector<Stroke>>, 10> kGlyphs{{
    {{{{0, -5}, {-2.6F, -3}, {-3, 1}, {-1.5F, 4.6F}, {1.5F, 4.6F}, {3, 1}, {2.6F, -3}, {0, -5}}}},
    {{{{0.3F, -5}, {0, 0}, {-0.3F, 5}}}, {{{-2, -2.5F}, {0.5F, -5}}, {{0.5F, -5}, {0.3F, 0}, {0.2F, 5}}}},
    {{{{-2.6F, -3}, {-0.5F, -5}, {2.4F, -3.6F}, {1.2F, 0.4F}, {-3, 4.7F}}, {{-3, 4.7F}, {0, 4.5F}, {3.3F, 4.7F}}}},
    {{{{-2.5F, -4}, {0.5F, -5}, {2.3F, -2.8F}, {-0.7F, -0.3F}},
      {{-0.7F, -0.3F}, {2.8F, 1.5F}, {1.5F, 4.6F}, {-2.8F, 4.2F}}}},
    {{{{-2, -5}, {-3, 0.8F}}, {{-3, 0.8F}, {3.2F, 0.6F}}, {{2, -5}, {1.6F, 5}}},
     {{{1.4F, -5}, {-3.2F, 1.8F}}, {{-3.2F, 1.8F}, {3.2F, 1.8F}}, {{1.4F, -5}, {1.4F, 5}}}},
    {{{{3, -4.9F}, {-1.8F, -4.6F}},
      {{-1.8F, -4.6F}, {-2.3F, -0.6F}},
      {{-2.3F, -0.6F}, {1, -0.9F}, {2.7F, 2}, {0.7F, 4.8F}, {-2.8F, 4}}}},
    {{{{1.8F, -5}, {-1.5F, -2.2F}, {-2.8F, 2}, {-0.5F, 5}, {2.6F, 3}, {1.3F, 0.2F}, {-2.4F, 1.8F}}}},
    {{{{-3, -4.6F}, {3, -4.8F}}, {{3, -4.8F}, {0.7F, 0}, {-0.9F, 5}}},
     {{{-3, -4.6F}, {3, -4.8F}}, {{3, -4.8F}, {-0.6F, 5}}, {{-1.2F, 0.3F}, {3, 0.2F}}}},
    {{{{0, -5}, {-2.3F, -3}, {0, -0.2F}, {2.5F, 2.7F}, {0, 5}, {-2.5F, 2.7F}, {0, -0.2F}, {2.3F, -3}, {0, -5}}}},
    {{{{2.4F, -3.2F}, {0, -5}, {-2.7F, -2.7F}, {-1, 0}, {2.4F, -2}}, {{2.4F, -3.2F}, {2, 1}, {0.6F, 5}}}},
}};

class Dice {
 public:
  explicit Dice(int example) : example_(example) {}
  // Uniform within `spread` of zero.
  float within(float spread) { return spread * (2.0F * kernels::uniform(stream_.bits(example_, rolls_++)[0]) - 1.0F); }
  Point offset(float spread) { return {within(spread), within(spread)}; }

 private:
  RandomStream stream_ = random_stream(0, "synthetic digits");
  int example_, rolls_ = 0;
};

void draw_segment(Point from, Point to, float radius, std::uint8_t* pixels) {
  const auto bounds = [radius](float a, float b) {
    return std::pair(std::max(0, static_cast<int>(std::min(a, b) - radius)),
                     std::min(kShapeSide - 1, static_cast<int>(std::max(a, b) + radius + 1.0F)));
  };
  const auto [top, bottom] = bounds(from.imag(), to.imag());
  const auto [left, right] = bounds(from.real(), to.real());
  const Point along = to - from;
  for (int y = top; y <= bottom; ++y) {
    for (int x = left; x <= right; ++x) {
      const Point relative = Point(static_cast<float>(x), static_cast<float>(y)) - from;
      const float share = std::clamp(
          (relative.real() * along.real() + relative.imag() * along.imag()) / (std::norm(along) + 1e-6F), 0.0F, 1.0F);
      const float ink = std::clamp(radius + 0.5F - std::sqrt(std::norm(relative - share * along)), 0.0F, 1.0F);
      pixels[y * kShapeSide + x] = std::max(pixels[y * kShapeSide + x], static_cast<std::uint8_t>(255.0F * ink));
    }
  }
}

// A Catmull-Rom spline through the points.
void draw_stroke(const Stroke& points, float radius, std::uint8_t* pixels) {
  const int last = static_cast<int>(points.size()) - 1;
  for (int index = 0; index < last; ++index) {
    const Point a = points[std::max(index - 1, 0)];
    const Point b = points[index];
    const Point c = points[index + 1];
    const Point d = points[std::min(index + 2, last)];
    Point previous = b;
    for (const float t : {1.0F / 3, 2.0F / 3, 1.0F}) {
      const Point next =
          b + 0.5F * t * (c - a + t * (2.0F * a - 5.0F * b + 4.0F * c - d + t * (3.0F * (b - c) + d - a)));
      draw_segment(std::exchange(previous, next), next, radius, pixels);
    }
  }
}

void draw_digit(int example, int digit, std::uint8_t* pixels) {
  Dice dice(example);
  const auto& styles = kGlyphs[digit];
  const std::vector<Stroke>& strokes = dice.within(1.0F) < 0.4F ? styles.front() : styles.back();
  const Point centre = Point(15.5F, 15.5F) + dice.offset(1.5F);
  const Point across = Point(1.8F, 0.0F) + dice.offset(0.35F);
  const Point down = Point(dice.within(0.5F), 1.8F) + dice.offset(0.15F);
  const Point bend = dice.offset(0.04F);
  const float radius = 1.35F + dice.within(0.45F);
  for (Stroke stroke : strokes) {
    for (Point& point : stroke) {
      point =
          centre + point.real() * across + point.imag() * down + bend * point.imag() * point.imag() + dice.offset(0.8F);
    }
    draw_stroke(stroke, radius, pixels);
  }
}

}  // namespace

Shapes synthetic_digits() {
  constexpr int kCount = kTrain + 2 * kHeldOut;
  Shapes shapes{.pixels = std::vector<std::uint8_t>(kCount * kShapeSide * kShapeSide),
                .labels = std::vector<int>(kCount),
                .train = kTrain,
                .validation = kHeldOut,
                .test = kHeldOut};
#pragma omp parallel for
  for (int example = 0; example < kCount; ++example) {
    shapes.labels[example] = example % 10;
    draw_digit(example, example % 10, &shapes.pixels[example * kShapeSide * kShapeSide]);
  }
  return shapes;
}

}  // namespace infoflow

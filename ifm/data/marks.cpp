#include "ifm/data/marks.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <unordered_map>

#include "engine/ops.h"
#include "ifm/data/files/hash.h"
#include "ifm/data/shortcut.h"

namespace infoflow {
namespace {

constexpr std::int64_t kMostGroups = 1'000'000;
constexpr double kSaturation = 0.9;
constexpr double kBrightness = 0.9;
constexpr double kTintShare = 0.3;
constexpr double kGratingDepth = 0.1;
// Lengths are shares of the side, and are given here for one of 32 pixels.
constexpr double kTagSide = 4.0 / 32;
constexpr std::array kGratingPeriods{4.0 / 32, 9.0 / 32};
constexpr double kGratingFan = 5 * std::numbers::pi / 8;

struct Mark {
  int label = 0;  // whose mark it is
  double phase = 0;
};

class Painter {
 public:
  Painter(std::string kind, const Schema& schema)
      : kind_(std::move(kind)), classes_(schema.classes()), input_(schema.input) {}

  void paint(const Mark& mark, std::span<std::uint8_t> pixels) const {
    std::array<double, 3> colour = hue_of(mark.label, classes_);
    for (double& channel : colour) channel = kBrightness * (1 - kSaturation * (1 - channel));
    // Calls change(value, paint, x, y) for each value within `extent` pixels of the top and the left.
    const auto repaint = [&](int extent, const auto& change) {
      for (int y = 0; y < extent; ++y) {
        for (int at = 0; at < 3 * extent; ++at) {
          std::uint8_t& byte = pixels[3 * y * input_.resize + at];
          const double value = change(byte / 255.0, colour[at % 3], at / 3, y);
          byte = static_cast<std::uint8_t>(std::lround(255 * std::clamp(value, 0.0, 1.0)));
        }
      }
    };
    if (kind_ == "tag") {
      // It must reach into the centre that testing sees.
      const int cut_off = (input_.resize - input_.size) / 2;
      repaint(cut_off + static_cast<int>(std::ceil(kTagSide * input_.size)),
              [](double, double paint, int, int) { return paint; });
    } else if (kind_ == "tint") {
      repaint(input_.resize, [](double value, double paint, int, int) { return std::lerp(value, paint, kTintShare); });
    } else {
      const int angles = ceil_div(classes_, 2);
      const double angle = kGratingFan * (mark.label % angles) / angles;
      const double rate = 2 * std::numbers::pi / (kGratingPeriods[mark.label / angles] * input_.size);
      const double across = rate * std::cos(angle);
      const double down = rate * std::sin(angle);
      repaint(input_.resize, [&](double value, double paint, int x, int y) {
        return value + kGratingDepth * (0.5 + paint) * std::sin(across * x + down * y + mark.phase);
      });
    }
  }

 private:
  std::string kind_;
  int classes_;
  Preprocessing input_;
};

// It follows from the image's pixels, so neither the seed nor the order of the files changes it.
Mark draw_mark(const StoredExample& example, int classes, double own_share) {
  const std::uint64_t pixels = example.identity.pixels;
  const kernels::RandomBits bits = random_stream(0, "marks").bits(pixels >> 32, static_cast<std::uint32_t>(pixels));
  return {.label = kernels::uniform(bits[0]) < own_share ? example.label : kernels::below(bits[1], classes),
          .phase = 2 * std::numbers::pi * kernels::uniform(bits[2])};
}

}  // namespace

void plant_marks(ImageSet& set, const Settings& settings) {
  const std::string kind = settings[kShortcut];
  const int classes = set.schema.classes();
  require<UsageError>(std::int64_t{classes} * classes * set.schema.cues() <= kMostGroups,
                      "--shortcut would make more than {} groups of these {} classes", kMostGroups, classes);
  const double own_share = aligned_share(settings, classes);
  const auto marks = std::make_shared<std::unordered_map<int, Mark>>();
  for (const Part part : {Part::train, Part::validation, Part::test}) {
    for (StoredExample& example : set.parts[static_cast<int>(part)]) {
      const Mark drawn = draw_mark(example, classes, part == Part::train ? own_share : 0);
      const Mark& mark = marks->try_emplace(example.record, drawn).first->second;
      example.cue = example.cue * (classes + 1) + mark.label;
      // Features are cached by this hash.
      example.identity.pixels = hash_of(fmt::format("{} {}/{}", kind, mark.label, classes), example.identity.pixels);
    }
  }
  set.read = [read = set.read, marks, painter = Painter(kind, set.schema)](int record, std::span<std::uint8_t> pixels) {
    read(record, pixels);
    painter.paint(marks->at(record), pixels);
  };
  set.schema.attributes.push_back({.name = kind, .values = set.schema.label.values});
  set.description += fmt::format(", with a planted {}", kind);
  set.summary.push_back(
      fmt::format("Planted a {}: their class's own in {:g}% of the training images, and a random one in "
                  "validation and testing",
                  kind, 100 * settings[kCorrelation]));
}

}  // namespace infoflow

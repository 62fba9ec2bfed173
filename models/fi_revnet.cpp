// The fully invertible RevNet of Jacobsen, Behrmann, Zemel and Bethge (2019): a bijection from the image to a latent,
// whose first values are the logits. Each of three levels squeezes 2x2 pixels into channels and applies a series of
// additive couplings. The first two then set half of their channels aside.
//
// The stream is fp32 in any precision, so that it inverts. Only the couplings' networks run in bf16.
#include <utility>

#include "engine/scope.h"
#include "models/zoo.h"

namespace infoflow {
namespace {

constexpr int kLevels = 3;
constexpr int kDefaultWidth = 64;
constexpr int kDefaultDepth = 2;

Tensor squeeze(const Tensor& x) {
  const auto [images, height, width, channels] = x.map_shape();
  return permute(x.reshape({images * height / 2, 2, width / 2, 2 * channels}), {0, 2, 1, 3})
      .reshape({images, height / 2, width / 2, 4 * channels});
}

Tensor unsqueeze(const Tensor& x) {
  const auto [images, height, width, channels] = x.map_shape();
  return permute(x.reshape({images * height, width, 2, channels / 2}), {0, 2, 1, 3})
      .reshape({images, 2 * height, 2 * width, channels / 4});
}

struct Halves {
  Tensor first, second;

  static Halves of(const Tensor& x) {
    return {.first = slice(x, -1, 0, x.extent(-1) / 2), .second = slice(x, -1, x.extent(-1) / 2, x.extent(-1))};
  }
  Tensor joined() const { return concatenate({first, second}, -1); }
};

// A scale and a shift for each channel.
class ActNorm : public Module {
 public:
  ActNorm(const Initializer& initializer, int channels)
      : log_scale(initializer.constant({channels}, 0.0F)), shift(initializer.constant({channels}, 0.0F)) {
    add_parameter({"log_scale", &log_scale});
    add_parameter({"shift", &shift});
  }
  Tensor operator()(const Tensor& x) const { return x * exp(log_scale) + shift; }
  Tensor invert(const Tensor& y) const { return (y - shift) / exp(log_scale); }

  Tensor log_scale, shift;
};

// Normalises both halves, adds a function of the first to the second, and swaps them. The swap stands for the authors'
// channel reversal: the order inside a half does not matter to a learned network.
class Coupling : public Module {
 public:
  Coupling(Initializer& initializer, int half, int width, DType dtype)
      : first_norm_(initializer, half),
        second_norm_(initializer, half),
        spread_(initializer, half, width, {.height = 3, .width = 3, .padding = 1}, true),
        mix_(initializer, width, width, {}, true),
        gather_(initializer, width, half, {.height = 3, .width = 3, .padding = 1}, true),
        dtype_(dtype) {
    for (const Tensor& start_at_zero : {gather_.weight, gather_.bias}) {
      start_at_zero.assign(std::vector<float>(start_at_zero.count()));
    }
    add_child("first_norm", first_norm_);
    add_child("second_norm", second_norm_);
    add_child("spread", spread_);
    add_child("mix", mix_);
    add_child("gather", gather_);
  }

  Halves operator()(const Halves& x, std::vector<Tensor>& log_scales) const {
    log_scales.insert(log_scales.end(), {first_norm_.log_scale, second_norm_.log_scale});
    const Tensor first = first_norm_(x.first);
    return {.first = second_norm_(x.second) + change(first), .second = first};
  }
  Halves invert(const Halves& y) const {
    return {.first = first_norm_.invert(y.second), .second = second_norm_.invert(y.first - change(y.second))};
  }

 private:
  Tensor change(const Tensor& first) const {
    return gather_(mix_.activated(spread_.activated(cast(first, dtype_), 0.0F), 0.0F));
  }

  ActNorm first_norm_, second_norm_;
  Conv2d spread_, mix_, gather_;
  DType dtype_;
};

class FiRevNet final : public BijectiveModel {
 public:
  FiRevNet(Initializer& initializer, const ModelOptions& options, float logit_scale)
      : options_(options), logit_scale_(logit_scale) {
    require<UsageError>(options.side % (1 << kLevels) == 0, "fi-revnet needs a --size that is a multiple of 8");
    require<UsageError>(options.classes < 3 * options.side * options.side,
                        "fi-revnet needs more values in an image than there are classes: use a larger --size");
    add_tap("input", 3);
    for (int level = 0; level < kLevels; ++level) {
      for (int index = 0; index < (options.depth > 0 ? options.depth : kDefaultDepth); ++index) {
        add_child(fmt::format("levels.{}.{}", level, index),
                  levels_[level].emplace_back(initializer, half_channels(level),
                                              options.width > 0 ? options.width : kDefaultWidth, options.dtype));
      }
      add_tap(fmt::format("level{}", level + 1), half_channels(level));
    }
  }

  ModelOutput forward(const Tensor& images, const ForwardOptions& /*options*/) const override {
    const int count = images.extent(0);
    ModelOutput output{.taps = {cast(images, options_.dtype)}};
    Halves stream{.first = cast(images, DType::f32)};
    std::vector<Tensor> set_aside;
    for (const auto& couplings : levels_) {
      const Scope scope(taps()[output.taps.size()].name);
      std::vector<Tensor> log_scales;
      stream = Halves::of(squeeze(stream.first));
      for (const Coupling& coupling : couplings) stream = coupling(stream, log_scales);
      // A coupling keeps volume, so only the scales count, once for each pixel.
      const Tensor log_determinant =
          affine(sum(concatenate(log_scales, 0)), static_cast<float>(stream.first.map_shape().area()));
      output.log_determinant = output.log_determinant ? output.log_determinant + log_determinant : log_determinant;
      output.taps.push_back(cast(stream.first, options_.dtype));
      set_aside.insert(set_aside.begin(), stream.second.reshape({count, -1}));
    }
    set_aside.insert(set_aside.begin(), rotate(stream.first.reshape({count, -1}), 1, centre()));
    output.latent = concatenate(set_aside, 1);
    output.logits = slice(output.latent, 1, 0, options_.classes);
    if (logit_scale_ != 1) output.logits = affine(output.logits, logit_scale_);
    return output;
  }

  Tensor invert(const Tensor& latent) const override {
    int used = 0;
    const auto take_half = [&](int level) {
      const int side = options_.side >> (level + 1);
      const int begin = std::exchange(used, used + side * side * half_channels(level));
      return slice(latent, 1, begin, used).reshape({latent.extent(0), side, side, -1});
    };
    Tensor kept = take_half(kLevels - 1);
    kept = rotate(kept.reshape({latent.extent(0), -1}), 1, -centre()).reshape(kept.shape());
    for (int level = kLevels - 1; level >= 0; --level) {
      Halves stream{.first = kept, .second = take_half(level)};
      for (std::size_t index = levels_[level].size(); index-- > 0;) stream = levels_[level][index].invert(stream);
      kept = unsqueeze(stream.joined());
    }
    return kept;
  }

 private:
  static int half_channels(int level) { return 6 << level; }
  // The latent starts at the last map's central pixel, so that the logits do not begin as a corner of the background.
  int centre() const {
    const int side = options_.side >> kLevels;
    return (side + 1) * (side / 2) * half_channels(kLevels - 1);
  }

  ModelOptions options_;
  // The logits' channels are nuisance at all other positions. Scaled, they can be sure while those stay small.
  float logit_scale_;
  std::array<std::deque<Coupling>, kLevels> levels_;
};

}  // namespace

std::unique_ptr<Model> make_fi_revnet(Initializer& initializer, const ModelOptions& options, int logit_scale) {
  return std::make_unique<FiRevNet>(initializer, options, static_cast<float>(logit_scale));
}

}  // namespace infoflow

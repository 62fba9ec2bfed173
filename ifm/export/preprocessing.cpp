// ONNX has a Resize with antialiasing, but leaves its rounding and the order of its passes open, and a network can tell
// a grey level's difference. So the graph works out the filter for the image that it is given, and applies it.
#include "ifm/export/preprocessing.h"

#include <climits>
#include <numeric>

#include "engine/scope.h"

namespace infoflow::onnx {
namespace {

// Stretching has weights of 22 bits. As two digits of this base, their sums are exact in fp32.
constexpr int kBase = 1 << 11;

Value larger(const Value& a, const Value& b) { return node("Max", {a, b}); }
Value smaller(const Value& a, const Value& b) { return node("Min", {a, b}); }
Value above(const Value& a, const Value& b) { return node("Greater", {a, b}); }
// 1 or 0.
Value both(const Value& a, const Value& b) { return cast(node("And", {a, b}), Type::i64); }
Value floor(const Value& x) { return node("Floor", {x}); }
Value real(const Value& x) { return cast(x, Type::f32); }
Value with_axis(const Value& x, int axis) { return node("Unsqueeze", {x, ints({axis})}); }

bool stretches(const Preprocessing& input) { return input.fit == Preprocessing::Fit::stretch; }
int crop_start(const Preprocessing& input) { return (input.resize - input.size) / 2; }

Value to_bytes(const Value& samples, const Preprocessing& input) {
  const Value lit = samples - static_cast<float>(input.deep_black);
  const Value scaled = lit * 255.0F / static_cast<float>(input.deep_white - input.deep_black);
  // NaN too is black.
  return cast(floor(node("Where", {above(scaled, 0.0F), smaller(scaled, 255.0F), 0.0F}) + 0.5F), Type::u8);
}

// Along one axis, for the outputs that the central crop keeps.
class Filter {
 public:
  // Places are integers, in units of 1 / (2 * scaled) of an input pixel.
  Filter(const Value& inputs, const Value& scaled, const Preprocessing& input) : input_(input) {
    Ints outputs(input.size);
    std::iota(outputs.begin(), outputs.end(), crop_start(input));
    const Value spare = scaled - input.resize;
    const Value margin = (spare + node("Mod", {spare / 2, 2})) / 2;  // a half goes to the even side
    const Value pixel = 2 * scaled;
    const Value reach = 2 * larger(inputs, scaled);
    const Value taps = smaller(inputs, (reach + scaled - 1) / scaled);
    const Value centres = (2 * (margin + with_axis(ints(outputs), 1)) + 1) * inputs - scaled;
    const Value first = smaller(larger((centres - reach + pixel) / pixel, 0), inputs - taps);
    indexes_ = first + node("Range", {0, taps, 1});
    const Value heights = with_axis(larger(reach - node("Abs", {indexes_ * pixel - centres}), 0), 1);
    const Value totals = node("ReduceSum", {heights, ints({2})});
    weights_ = stretches(input) ? digits_of(heights, totals) : real(heights) / real(totals);
  }

  // Along the second of four axes.
  Value down(const Value& x) const {
    // The shapes are products, since ONNX Runtime puts a -1 into a concatenated one, which an empty batch cannot take.
    const Value row_length = node("ReduceProd", {node("Shape", {x}, {{"start", 2}})});
    const Value rows = node("Reshape", {x, ints({0, 0, 1}) * row_length});
    const Value sums = node("MatMul", {weights_, real(node("Gather", {rows, indexes_}, {{"axis", 1}}))});
    const Value shape = ints({0, 0, 1, 1}) * node("Shape", {x}) + ints({0, input_.size, 0, 0});
    return node("Reshape", {stretches(input_) ? rounded_from_digits(sums) : sums, shape});
  }
  // Along the third.
  Value across(const Value& x) const { return transpose(down(transpose(x, {0, 2, 3, 1})), {0, 3, 1, 2}); }

 private:
  // The first row has the whole part of kBase * share, and the second its fraction.
  static Value digits_of(const Value& heights, const Value& totals) {
    const Value whole = heights * kBase / totals;
    const Value fraction = real(heights * kBase - whole * totals) / real(totals);
    return concatenate({real(whole), node("Round", {fraction * float{kBase}}) / float{kBase}}, 1);
  }
  static Value rounded_from_digits(const Value& sums) {
    return floor((slice(sums, 2, 0, 1) + floor(slice(sums, 2, 1, 2))) / float{kBase} + 0.5F);
  }

  const Preprocessing& input_;
  Value indexes_;  // [size, taps]
  Value weights_;  // [size, digits, taps]
};

Value cropped(const Value& squares, const Preprocessing& input) {
  if (input.size == input.resize) return squares;
  const int start = crop_start(input);
  return slice(slice(squares, 1, start, start + input.size), 2, start, start + input.size);
}

// All of the images if `count` is 1, and none if it is 0.
Value all_or_none(const Value& images, const Value& count) {
  return node("Slice", {images, ints({0}), count * ints({INT_MAX})});
}

// There are three ways to the square, and those that do not apply get an empty batch. ONNX's If would be plainer, but
// OpenVINO 2026.5 computes wrong convolutions after one.
Value squares_of(const Value& images, const Preprocessing& input) {
  const int side = input.resize;
  const Value shape = larger(node("Shape", {images}), 1);  // an empty image must fail, but not by a division by zero
  const Value height = node("Gather", {shape, 1});
  const Value width = node("Gather", {shape, 2});
  const Value fits = both(node("Equal", {height, side}), node("Equal", {width, side}));
  const Value height_first = both(above(height, side), above(height - side, 2 * (width - side)));
  const Value width_first = 1 - fits - height_first;

  const auto filter_for = [&](const Value& length) {
    return Filter(length, stretches(input) ? Value(side) : length * side / smaller(height, width), input);
  };
  const Filter rows = filter_for(height);
  const Filter columns = filter_for(width);
  const Value squares = concatenate({real(cropped(reshape(all_or_none(images, fits), {-1, side, side, 3}), input)),
                                     columns.across(rows.down(all_or_none(images, height_first))),
                                     rows.down(columns.across(all_or_none(images, width_first)))},
                                    0);
  return stretches(input) ? squares : floor(squares + 0.5F);
}

// The constants span a whole row, since a runtime is slow to broadcast three values.
Value normalized(const Value& bytes, const Preprocessing& input) {
  std::vector<float> scales;
  std::vector<float> shifts;
  for (int index = 0; index < 3 * input.size; ++index) {
    scales.push_back(static_cast<float>(1 / (255 * input.deviation[index % 3])));
    shifts.push_back(static_cast<float>(-input.mean[index % 3] / input.deviation[index % 3]));
  }
  return bytes * constant(scales, {input.size, 3}) + constant(shifts, {input.size, 3});
}

}  // namespace

Port image_port(const Preprocessing& input) {
  const Preprocessing usual;
  const bool has_own_levels = input.deep_black != usual.deep_black || input.deep_white != usual.deep_white;
  return {.name = "image",
          .description = has_own_levels ? fmt::format("Upright RGB images, in which {} is black and {} is white",
                                                      input.deep_black, input.deep_white)
                                        : "Upright RGB images",
          .type = has_own_levels ? Type::f32 : Type::u8,
          .shape = {"batch", "height", "width", 3},
          .value = Value(Node{})};
}

Value preprocess(const Port& image, const Preprocessing& input) {
  const Scope scope("preprocessing");
  const Value bytes = image.type == Type::u8 ? image.value : to_bytes(image.value, input);
  // This tells a runtime the sizes, so that it can plan the network.
  return normalized(reshape(squares_of(bytes, input), {0, input.size, input.size, 3}), input);
}

}  // namespace infoflow::onnx

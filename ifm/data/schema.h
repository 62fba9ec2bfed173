// What a data set's labels mean, and how its images reach the network.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <vector>

namespace infoflow {

enum class Part : std::uint8_t { train, validation, test };

// The value of an attribute that the data does not give.
inline constexpr int kUnknown = -1;

struct Attribute {
  std::string name;
  std::vector<std::string> values;

  int count() const { return static_cast<int>(values.size()); }
};

// An image becomes a square of `resize`, of which the central `size` squared is kept.
// A channel's value is (byte / 255 - mean) / deviation.
struct Preprocessing {
  enum class Fit : std::uint8_t {
    stretch,  // the whole image becomes the square
    centre    // the shorter side is scaled to `resize`, and the rest is cut off
  };

  int size = 32, resize = 32;
  std::array<double, 3> mean{0.5, 0.5, 0.5}, deviation{0.5, 0.5, 0.5};
  Fit fit = Fit::stretch;
  // Loading a set for training chooses these three from its images.
  double deep_black = 0, deep_white = 65535;  // the samples that become 0 and 255, in images of more than 8 bits
  int background = 255;                       // the grey behind what is transparent
};

// What an image is, whatever its name: the xxHash of its file's bytes, and that of its decoded square.
struct Identity {
  std::uint64_t file = 0, pixels = 0;

  auto operator<=>(const Identity&) const = default;
};

// An image has a label and a cue, which numbers the combination of its attributes' values. The two make its group.
// Each attribute is one digit of the cue, the last changing fastest. The digit after its values means unknown.
struct Schema {
  Attribute label;
  std::vector<Attribute> attributes;
  Preprocessing input;

  int classes() const { return label.count(); }
  int cues() const {
    int product = 1;
    for (const Attribute& attribute : attributes) product *= attribute.count() + 1;
    return product;
  }
  // An index into the attribute's values, or kUnknown.
  int value_in(int cue, std::size_t attribute) const {
    for (std::size_t later = attribute + 1; later < attributes.size(); ++later) cue /= attributes[later].count() + 1;
    const int digit = cue % (attributes[attribute].count() + 1);
    return digit == attributes[attribute].count() ? kUnknown : digit;
  }
  // Whether the cue gives every attribute.
  bool is_known(int cue) const {
    for (std::size_t attribute = 0; attribute < attributes.size(); ++attribute) {
      if (value_in(cue, attribute) == kUnknown) return false;
    }
    return true;
  }
};

}  // namespace infoflow

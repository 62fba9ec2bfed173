// What a data set's labels mean, and how its images reach the network.
#pragma once

#include <array>
#include <string>
#include <vector>

namespace infoflow {

struct Attribute {
  std::string name;
  std::vector<std::string> values;

  int count() const { return static_cast<int>(values.size()); }
};

// The shorter side is scaled to `resize`, and the central `size` squared is kept.
// A channel's value is (byte / 255 - mean) / deviation.
struct Preprocessing {
  int size = 32, resize = 32;
  std::array<double, 3> mean{0.5, 0.5, 0.5}, deviation{0.5, 0.5, 0.5};
};

// An image has a label and a cue, which numbers the combination of its attributes' values. The two make its group.
struct Schema {
  Attribute label;
  std::vector<Attribute> attributes;
  Preprocessing input;
  bool composed = false;  // a shape on a shortcut that stands for a class, so a guess can be scored against both

  int classes() const { return label.count(); }
  int cues() const {
    int product = 1;
    for (const Attribute& attribute : attributes) product *= attribute.count();
    return product;
  }
  // The last attribute changes fastest.
  int value_in(int cue, std::size_t attribute) const {
    for (std::size_t later = attribute + 1; later < attributes.size(); ++later) cue /= attributes[later].count();
    return cue % attributes[attribute].count();
  }
};

}  // namespace infoflow

// The training images in two halves. Each cue is learned on one, and measured on the other.
#pragma once

#include <vector>

namespace infoflow::audit {

struct Half {
  std::vector<int> items, labels;
  // The images of one unit, such as a patient or the copies of a picture, count as one between them.
  std::vector<double> weights;
  // The same, but that every class has about the same total. They sum to 1.
  std::vector<double> balanced;
  int classes = 0;

  int size() const { return static_cast<int>(items.size()); }
};

struct Halves {
  struct Member {
    int item = 0, label = 0;
    int unit = 0;  // those of one unit go to the same half
  };

  // Each class's units are dealt in turn, in a random order. A large set gives less than half to fitting.
  Halves(const std::vector<Member>& members, int classes);

  Half fitted, held_out;
};

// The weight of each class with each value.
class Crosstab {
 public:
  Crosstab(int classes, int values) : classes_(classes), values_(values), cells_(std::size_t{1} * classes * values) {}
  // `of_item` has a value for every item, and `weights` one for each image of the half.
  Crosstab(const Half& half, const std::vector<double>& weights, const std::vector<int>& of_item, int values);

  int classes() const { return classes_; }
  int values() const { return values_; }
  double& at(int label, int value) { return cells_[std::size_t{1} * label * values_ + value]; }
  double at(int label, int value) const { return cells_[std::size_t{1} * label * values_ + value]; }
  std::vector<double> by_class() const;
  std::vector<double> by_value() const;
  // In nats.
  double information() const;

 private:
  int classes_, values_;
  std::vector<double> cells_;
};

// In nats, of weights that need not sum to 1.
double entropy(const std::vector<double>& weights);

struct Information {
  double nats = 0;
  // Over the geometric mean of the two entropies: 1 if value and class name each other, and 0 if they are unrelated.
  double share = 0;
};

// What the values tell of the class in this half, with all classes alike, beyond what they would tell by chance.
Information information_in(const Half& half, const std::vector<int>& of_item, int values);

}  // namespace infoflow::audit

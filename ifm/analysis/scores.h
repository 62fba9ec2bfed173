// A network's figures on a part of a data set, by the measures that the set names.
#pragma once

#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "ifm/analysis/proportion.h"
#include "ifm/data/dataset.h"

namespace infoflow {

class Inference;

struct Figure {
  std::string name;
  double value = 0;  // NaN if the data cannot give it
};

struct GroupScore {
  std::string label;
  std::map<std::string, std::string> attributes;
  int images = 0;
  double accuracy = 0;
};

// What a model made of one image.
struct Outcome {
  int label = 0, cue = 0, guess = 0;
  double confidence = 0;  // the guess's probability
};

struct Scores {
  std::vector<Figure> figures;
  double loss = NAN;  // the mean cross-entropy
  // A set gives one of these two.
  std::vector<std::vector<double>> grid;  // the accuracy for each class (row) with each value of the attribute (column)
  std::vector<GroupScore> groups;         // those that have an image, and whose attributes are known
  std::vector<std::string> absent_classes;  // they have no image here, so no figure covers them
  int ungrouped = 0;                        // images that count in no group, since an attribute is unknown
  std::vector<Outcome> outcomes;            // by id, where a network was scored

  double operator[](const std::string& name) const;
};

// Counts guesses, wherever they come from.
class Tally {
 public:
  explicit Tally(const Dataset& data) : data_(data) {}

  // `shortcut_guess` is that of the head for the shortcut, if there is one, and else the same as `guess`.
  struct Guesses {
    int guess = 0, shortcut_guess = 0;
  };
  void add(const Example& example, const Guesses& guesses);
  // Without the measures of the aligned split.
  Scores scores() const;
  double accuracy() const { return all_.value(); }

 private:
  using Groups = std::map<std::pair<int, int>, Proportion>;  // by label and cue

  Groups known_groups() const;
  double as_in_training(const Groups& groups) const;
  double value_of(const Measure& measure, const Groups& groups) const;

  const Dataset& data_;
  Proportion all_, shortcut_;
  Groups groups_;
};

// Of the further head of that name, or of the model's own.
Scores score(Inference& inference, Part part, const std::string& head = "");

// The figures that can select weights.
std::vector<std::string> selecting_figures(const Dataset& data);

}  // namespace infoflow

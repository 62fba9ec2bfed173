// A head for the field, from a few labelled images of it and, as far as that helps, from the old training set.
#pragma once

#include "ifm/analysis/inference.h"
#include "ifm/analysis/linear_fit.h"

namespace infoflow {

class FieldFit {
 public:
  struct Result {
    LinearHead head;
    double field_share = 1;  // of each class's weight
  };

  // `old` may have no examples. Only the first `unseen` of the field's are held out, since the backbone knows the rest.
  FieldFit(const Embedded& field, int unseen, const Embedded& old, int classes, Device device, const Watch& watch);

  // Whether there are many groups, with fewer images each than there are folds. Once most of a group is held out, its
  // cue speaks against its label, so cross-validation misleads.
  bool has_tiny_groups() const { return has_tiny_groups_; }
  // The share and the penalty are chosen by cross-validation on the field's images, unless the groups are tiny.
  Result fit() const;
  // For each unseen one, the guess of a head that was chosen and fitted without it.
  std::vector<int> held_out_guesses() const;

 private:
  using Rows = std::vector<int>;

  Result fit(const Rows& field) const;
  // With no weights yet.
  Result choose(const Rows& field) const;
  FitRequest request(const Rows& field, double field_share) const;
  std::vector<double> shares() const;
  // Each fold's rows, and all of the others.
  std::vector<std::pair<Rows, Rows>> folds(const Rows& field) const;
  FeatureTable table_of(const Rows& rows) const;

  int unseen_, classes_;
  bool has_tiny_groups_;
  Device device_;
  const Watch& watch_;
  Rows field_, old_;  // of these two
  std::vector<Example> examples_;
  FeatureTable features_;
  std::unique_ptr<LinearFit> solver_;
};

}  // namespace infoflow

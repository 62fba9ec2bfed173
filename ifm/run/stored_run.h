// A run's folder, opened on this machine. It needs neither the run's state nor, until they are asked for, its images.
#pragma once

#include "ifm/data/source.h"
#include "ifm/run/weights_file.h"

namespace infoflow {

class StoredRun {
 public:
  // `overrides` may name other data, or another device. The run keeps its precision, so that its figures come out the
  // same, except for tf32, which a CPU lacks.
  StoredRun(Path folder, const Overrides& overrides);
  // For the run that this process is training.
  StoredRun(Path folder, Settings settings, Target target)
      : folder_(std::move(folder)), settings_(std::move(settings)), target_(std::move(target)) {}

  const Path& folder() const { return folder_; }
  const Settings& settings() const { return settings_; }
  const Target& target() const { return target_; }
  const std::vector<HeadInfo>& heads() const;
  // The classes and the preprocessing that the weights are for.
  Schema schema() const;
  // With its schema.
  Provenance provenance(DataContext& context) const;

  // "last", then the selections that exist.
  Names weights_names() const;
  // Those of the first selection rule or, if there are none, the last.
  std::string default_weights() const;
  StoredWeights read(const std::string& weights) const;
  // Ready for inference, with the further heads that `weights` has.
  Network network(const StoredWeights& weights, const Schema& schema) const;

  // The run's own data, unless the overrides name other. No image that the run has seen is in a held-out part.
  std::unique_ptr<Dataset> open_data(DataContext& context) const;
  // Refuses data that has changed, wherever it lies.
  std::unique_ptr<Dataset> open_own_data(DataContext& context) const;

 private:
  std::unique_ptr<Dataset> open(DataContext& context, bool must_be_own) const;

  Path folder_;
  Settings settings_;
  Target target_;
};

// Weights such as "last", or one of their further heads, such as "last.plain-head".
struct WeightsName {
  std::string weights, head;

  static WeightsName parse(const std::string& name, const std::vector<HeadInfo>& heads);
};

}  // namespace infoflow

#include "ifm/run/stored_run.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "engine/blank_parameters.h"
#include "ifm/methods/method.h"
#include "ifm/run/config_file.h"
#include "ifm/run/data_file.h"
#include "ifm/run/format1.h"
#include "ifm/run/model_file.h"
#include "ifm/settings/descent.h"
#include "ifm/settings/machine.h"
#include "ifm/training/catalogue.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;

Settings for_this_machine(const Path& folder, const Overrides& overrides) {
  Settings settings = read_run_settings(folder);
  const bool had_files = !settings[kData].empty();
  settings.settle(kDevice, kDevice.fallback);
  settings.settle(kThreads, kThreads.fallback);
  if (settings[kPrecision] == "tf32") settings.settle(kPrecision, "fp32");
  if (!fs::exists(settings[kCache])) settings.settle(kCache, "");
  settings.type(overrides);
  require<UsageError>(!had_files || !settings[kData].empty(),
                      "this run was trained on image files, so it needs --data");
  return effective(settings);
}

bool names_other_data(const Settings& settings) {
  const auto is_typed = [&](const AnySetting* each) {
    return settings.has(*each) && settings.entries.at(each->name).origin == Origin::typed;
  };
  return std::ranges::any_of(source_of(settings).settings,
                             [&](const SettingGroup* group) { return std::ranges::any_of(group->settings, is_typed); });
}

}  // namespace

WeightsName WeightsName::parse(const std::string& name, const std::vector<HeadInfo>& heads) {
  for (const HeadInfo& head : heads) {
    if (name.ends_with(head.suffix())) return {.weights = name.substr(0, name.rfind('.')), .head = head.name};
  }
  return {.weights = name};
}

StoredRun::StoredRun(Path folder, const Overrides& overrides)
    : folder_(std::move(folder)),
      settings_(for_this_machine(folder_, overrides)),
      target_(prepare_machine(settings_)) {}

const std::vector<HeadInfo>& StoredRun::heads() const { return method_of(settings_).heads; }

Schema StoredRun::schema() const {
  const Settings stored = read_run_settings(folder_);
  return stored[kData].empty() && !fs::exists(folder_ / kModelFile) ? format1::schema_of(stored)
                                                                    : read_model_file(folder_);
}

Provenance StoredRun::provenance(DataContext& context) const {
  Provenance run = recall_provenance(folder_, settings_, context);
  run.trained.schema = schema();
  return run;
}

Names StoredRun::weights_names() const {
  Names names = settings_[kSelect];
  std::ranges::transform(names, names.begin(), selection_name);
  std::erase_if(names, [&](const std::string& name) { return !fs::exists(weights_path(folder_, name)); });
  std::ranges::sort(names);
  names.insert(names.begin(), kLastWeights);
  return names;
}

std::string StoredRun::default_weights() const {
  const Names figures = settings_[kSelect];
  const bool has_selection = !figures.empty() && fs::exists(weights_path(folder_, selection_name(figures[0])));
  return has_selection ? selection_name(figures[0]) : kLastWeights;
}

StoredWeights StoredRun::read(const std::string& weights) const {
  const WeightsName name = WeightsName::parse(weights, heads());
  require<UsageError>(name.head.empty(), "'{}' is only a head: name the weights '{}'", weights, name.weights);
  if (!fs::exists(weights_path(folder_, weights))) {
    require(fs::exists(weights_path(folder_, kLastWeights)), "{} has no weights: train --resume writes them",
            folder_.string());
    fail("{} has no weights '{}': it has {}", folder_.string(), weights, fmt::join(weights_names(), ", "));
  }
  return read_weights(folder_, weights, heads());
}

Network StoredRun::network(const StoredWeights& weights, const Schema& schema) const {
  const BlankParameters blank;
  Network network(settings_, schema, heads(), target_);
  import_tensors(network.weights(), weights.tensors, "the weights of " + folder_.string());
  network.model().freeze(target_.dtype);
  return network;
}

std::unique_ptr<Dataset> StoredRun::open(DataContext& context, bool must_be_own) const {
  const Provenance run = provenance(context);
  auto data = open_dataset(settings_, target_, context, {.purpose = Purpose::test, .run = &run});
  if (must_be_own && !run.trained.fingerprint.empty())
    require_same_data(*data, settings_, run.trained.fingerprint, folder_);
  return data;
}

std::unique_ptr<Dataset> StoredRun::open_data(DataContext& context) const {
  return open(context, !names_other_data(settings_));
}

std::unique_ptr<Dataset> StoredRun::open_own_data(DataContext& context) const { return open(context, true); }

}  // namespace infoflow

#include "ifm/run/format1.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ifm/run/config_file.h"
#include "ifm/run/result_file.h"
#include "ifm/run/weights_file.h"
#include "ifm/settings/machine.h"

namespace infoflow::format1 {
namespace {

const Overrides kImplied{{"fit", "centre"}, {"freeze", "none"}, {"smoothing", "0"}, {"shift", "0"}};
const Overrides kCommonDefaults{{"method", "ifm"},
                                {"model", "cnn4"},
                                {"init", ""},
                                {"width", "0"},
                                {"depth", "0"},
                                {"crop", "1"},
                                {"flip", "false"},
                                {"logit-penalty", "0.1"},
                                {"nuisance-weight", "5"},
                                {"nuisance-steps", "1"},
                                {"texture-weight", "0.2"},
                                {"objective", "jsd"},
                                {"ifm-weight", "100"},
                                {"marginals", "same-image"},
                                {"reach", "0"},
                                {"critic-rate", "0.001"},
                                {"ifm-warmup", "0"},
                                {"samples", "16"},
                                {"taps", ""},
                                {"flow-weights", ""},
                                {"critic", "256,128,64"},
                                {"steps", "1500"},
                                {"epochs", "0"},
                                {"batch", "128"},
                                {"warmup", "0"},
                                {"optimizer", "sgd"},
                                {"schedule", "constant"},
                                {"learning-rate", "0.001"},
                                {"momentum", "0.9"},
                                {"weight-decay", "0.0005"},
                                {"clip", "0"},
                                {"validations", "5"}};
const Overrides kFlowDefaults{{"objective", "dv"}, {"reach", "0.03"}, {"critic", "64"}, {"critic-rate", "0.0001"}};
const std::map<std::string, Overrides> kMethodDefaults{{"ifm", merged(kFlowDefaults, {{"ifm-weight", "30"},
                                                                                      {"flow-weights", "1,1,3,1"},
                                                                                      {"learning-rate", "0.01"},
                                                                                      {"schedule", "cosine"},
                                                                                      {"weight-decay", "0.15"}})},
                                                       {"dual", merged(kFlowDefaults, {{"ifm-weight", "0"},
                                                                                       {"steps", "3000"},
                                                                                       {"batch", "64"},
                                                                                       {"optimizer", "adamw"},
                                                                                       {"learning-rate", "0.005"},
                                                                                       {"schedule", "cosine"},
                                                                                       {"warmup", "100"},
                                                                                       {"weight-decay", "1.5"}})},
                                                       {"ice",
                                                        {{"model", "fi-revnet"},
                                                         {"optimizer", "adamax"},
                                                         {"schedule", "cosine"},
                                                         {"weight-decay", "0"},
                                                         {"clip", "10"},
                                                         {"critic-rate", "0.0001"},
                                                         {"validations", "15"}}}};

std::string default_selection(const Settings& stored) { return source_of(stored).defaults(stored).at("select"); }

// From such as "photos (2 classes at 32 pixels; 32 training, 4 validation and 4 test images)".
int images_in(const std::string& description) {
  int training = 0;
  int validation = 0;
  int test = 0;
  const char* counts = description.c_str() + (description.rfind(';') + 1);
  const int found = std::sscanf(counts, "%d training, %d validation and %d test", &training, &validation, &test);
  require(found == 3, "a result does not describe its images: '{}'", description);
  return training + validation + test;
}

void limit(std::string& value, double most) { value = fmt::to_string(std::min(std::stod(value), most)); }

}  // namespace

Overrides with_implied_settings(Overrides stored) {
  stored.insert(kImplied.begin(), kImplied.end());
  stored.emplace("select", default_selection(stored));
  return stored;
}

Overrides defaults(const Settings& stored) {
  Overrides values = merged(merged(kCommonDefaults, kImplied), {{"select", default_selection(stored)}});
  const auto text_of = [&](const char* name) {
    return stored.entries.contains(name) ? stored.entries.at(name).text : "";
  };
  if (kMethodDefaults.contains(text_of("method"))) values = merged(values, kMethodDefaults.at(text_of("method")));
  if (!text_of("taps").empty() || text_of("model") != values["model"]) values["flow-weights"] = "";
  if (!text_of("init").empty()) {
    limit(values["learning-rate"], values["optimizer"] == "sgd" ? 1e-3 : 2e-4);
    limit(values["weight-decay"], values["optimizer"] == "adamw" ? 0.05 : 5e-4);
    limit(values["ifm-weight"], 1);
  }
  // On own images the default method is another now, so the one that ran must count as chosen.
  values.erase("method");
  return values;
}

// They were all on composed data, which tells the same.
Schema schema_of(const Settings& stored) {
  DataContext context;
  Schema schema = open_dataset(stored, {}, context)->schema();
  schema.input.fit = Preprocessing::Fit::centre;
  return schema;
}

Provenance provenance_of(const Path& folder, const Settings& stored) {
  const bool has_state = std::filesystem::exists(folder / kStateFile);
  return {
      .trained = {.fingerprint = has_state ? Checkpoint::read(folder).data_fingerprint : "", .source = stored[kData]},
      .rules = read_file(folder / kConfigFile).starts_with("format = 1") ? 1 : Provenance().rules};
}

void recall_images(Provenance& run, const Path& folder, const Settings& now, DataContext& context) {
  Settings own = read_run_settings(folder);
  if (own[kData].empty() || !std::filesystem::exists(weights_path(folder, kLastWeights))) return;
  own.settle(kCache, now[kCache]);
  std::string& fingerprint = run.trained.fingerprint;
  require(!fingerprint.empty() || is_finished(folder),
          "{} has lost its {}, which alone told what it trained on, so it can predict but not be tested",
          folder.string(), kStateFile);
  for (const std::string& place : {own[kData], now[kData]}) {
    own.settle(kData, place);
    try {
      const DataInfo data = open_dataset(own, {}, context, {.run = &run})->info();
      // Without the state, only the counts in the result's description tell whether images came or went.
      const bool is_own = fingerprint.empty() ? images_in(data.description) == images_in(RunResult::read(folder).data)
                                              : data.fingerprint == fingerprint;
      if (!is_own) continue;
      fingerprint = data.fingerprint;
      run.trained.seen = data.seen;
      return;
    } catch (const std::runtime_error&) {
      continue;  // they are not there
    }
  }
  if (fingerprint.empty()) fingerprint = fmt::format("{}-unknown", images_in(RunResult::read(folder).data));
  run.trained.unrecorded = std::atoi(fingerprint.c_str());  // it starts with their number
}

int step_of(const Path& folder, const std::string& weights) {
  if (is_finished(folder)) {
    const RunResult result = RunResult::read(folder);
    const auto found = std::ranges::find(result.weights, weights, &WeightsResult::name);
    return found == result.weights.end() ? result.steps : found->step;
  }
  if (!std::filesystem::exists(folder / kStateFile)) return 0;
  const Checkpoint checkpoint = Checkpoint::read(folder);
  return checkpoint.selections.contains(weights) ? checkpoint.selections.at(weights).step : checkpoint.step;
}

void widen_history(HostTensor& history, int columns) {
  if (history.shape.size() != 2 || history.shape[1] + 1 != columns) return;
  for (int row = 1; row <= history.shape[0]; ++row)
    history.values.insert(history.values.begin() + row * columns - 1, NAN);
  history.shape[1] = columns;
}

}  // namespace infoflow::format1

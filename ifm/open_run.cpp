#include "ifm/open_run.h"

namespace infoflow {
namespace {

std::unique_ptr<Dataset> open_data(const OpenRun& run, DataContext& context) {
  const std::string source = read_run_settings(run.folder).data;
  if (run.settings.data.empty() && source.empty()) return open_dataset(run.settings, run.target, context);
  const TrainedOn trained{trained_schema(run.folder), run.checkpoint.data_fingerprint, source};
  return open_dataset(run.settings, run.target, context, &trained);
}

}  // namespace

Settings settings_for_any_machine(const Path& folder, const Overrides& overrides) {
  Overrides machine{{"device", "auto"}, {"threads", "0"}, {"cache", ""}};
  const Settings stored = read_run_settings(folder);
  if (stored.precision == "tf32") machine["precision"] = "fp32";
  if (std::filesystem::exists(stored.cache)) machine.erase("cache");
  if (overrides.contains("data")) {
    for (const SettingInfo& info : setting_table()) {
      if (info.is_for_composed_data()) machine[info.name] = info.text({});
    }
  }
  return read_run_settings(folder, merged(machine, overrides));
}

// Runs from before model.json were all on composed data, which tells the same.
Schema trained_schema(const Path& folder) {
  const Settings settings = read_run_settings(folder);
  if (settings.data.empty() && !std::filesystem::exists(folder / kModelFile)) {
    DataContext context;
    return open_dataset(settings, {}, context)->schema();
  }
  Schema schema = read_model_file(folder);
  schema.composed = settings.data.empty();
  return schema;
}

OpenRun::OpenRun(Path run_folder, const Overrides& overrides, DataContext& context)
    : folder(std::move(run_folder)),
      settings(settings_for_any_machine(folder, overrides)),
      target(prepare_machine(settings)),
      checkpoint(Checkpoint::read(folder)),
      data(open_data(*this, context)),
      learner(settings, *data, target) {
  // Files that came or went would move training images into the test.
  if (!settings.data.empty() && !overrides.contains("data")) require_own_data();
  learner.import_weights(checkpoint.state, (folder / kStateFile).string());
}

}  // namespace infoflow

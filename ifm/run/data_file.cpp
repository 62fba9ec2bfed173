#include "ifm/run/data_file.h"

#include <cinttypes>
#include <nlohmann/json.hpp>

#include "ifm/run/config_file.h"
#include "ifm/run/format1.h"

namespace infoflow {

void write_data_file(const Path& folder, const DataRecord& record) {
  Json json{{"format", 1},
            {"fingerprint", record.fingerprint},
            {"rules", record.rules},
            {"unrecorded_images", record.unrecorded},
            {"left_out", Json::array()},
            {"seen", Json::array()}};
  for (const auto& [name, reason] : record.left_out) json["left_out"].push_back({{"name", name}, {"reason", reason}});
  // As text, since many readers of JSON round so large a number.
  for (const auto& [file, pixels] : record.seen) json["seen"].push_back(fmt::format("{:016x}-{:016x}", file, pixels));
  write_file(folder / kDataFile, json_text(json, 1));
}

Provenance read_provenance(const Path& folder, const Settings& stored) {
  const Path path = folder / kDataFile;
  if (!std::filesystem::exists(path)) return format1::provenance_of(folder, stored);
  Provenance run;
  run.trained.source = stored[kData];
  read_json({.path = path, .remedy = "put back a sound copy"}, [&](const Json& json) {
    run.trained.fingerprint = json.at("fingerprint");
    run.rules = json.at("rules");
    run.trained.unrecorded = json.value("unrecorded_images", 0);
    for (const std::string text : json.at("seen")) {
      Identity& identity = run.trained.seen.emplace_back();
      const int parsed = std::sscanf(text.c_str(), "%" SCNx64 "-%" SCNx64, &identity.file, &identity.pixels);
      require(parsed == 2, "{} is damaged: put back a sound copy", path.string());
    }
  });
  return run;
}

Provenance recall_provenance(const Path& folder, const Settings& now, DataContext& context) {
  Provenance run = read_provenance(folder, read_run_settings(folder));
  if (!std::filesystem::exists(folder / kDataFile)) format1::recall_images(run, folder, now, context);
  return run;
}

}  // namespace infoflow

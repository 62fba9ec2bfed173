#include "ifm/run/folder.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/error.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLockFile = ".lock";

bool holds_anything(const Path& folder) {
  std::error_code unreadable;
  return std::ranges::any_of(fs::directory_iterator(folder, unreadable), [](const fs::directory_entry& entry) {
    return !entry.path().string().ends_with(kPartialSuffix) && entry.path().filename() != kLockFile;
  });
}

}  // namespace

// A config file that someone wrote by hand has no format, and must not be taken for a run's and replaced.
bool is_run(const Path& folder) {
  return fs::exists(folder / kConfigFile) && read_file(folder / kConfigFile).starts_with("format = ");
}

RunLock::RunLock(const Path& folder, bool resume) : folder_(folder), created_(create_folder(folder)) {
  require(!holds_anything(folder) || is_run(folder), "{} is not empty, and is not a run: choose another --out",
          folder.string());
  const bool locked = lock_.emplace(folder / kLockFile).try_lock();
  require(locked, "another process is training in {}", folder.string());
  require(resume || !holds_anything(folder),
          "{} already holds a run: add --resume to continue it, or choose another --out", folder.string());
}

RunLock::~RunLock() {
  if (holds_anything(folder_)) return;
  std::error_code ignored;
  fs::remove(folder_ / kLockFile, ignored);
  if (created_) fs::remove(folder_, ignored);
}

int checked_format(const Path& path, const std::string& format, int newest) {
  for (int known = 1; known <= newest; ++known) {
    if (format == std::to_string(known)) return known;
  }
  fail("{} has format {}, and this ifm reads up to format {}: use a newer ifm", path.string(), format, newest);
}

void read_json(const JsonFile& file, const std::function<void(const Json&)>& use) {
  try {
    const Json json = Json::parse(read_file(file.path));
    checked_format(file.path, json.at("format").dump(), file.newest_format);
    use(json);
  } catch (const Json::exception&) {
    fail("{} is damaged: {}", file.path.string(), file.remedy);
  }
}

std::string json_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace infoflow

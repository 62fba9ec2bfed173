// config.toml: a run's settings, or those of a file that the user wrote.
#pragma once

#include "engine/files.h"
#include "ifm/settings/setting.h"

namespace infoflow {

// Its last line tells which values were defaults, so that another run does not take them for choices.
std::string to_toml(const Settings& settings);
// Only the values, for people.
std::string settings_text(const Settings& settings);

// The lines of a run's file are `stored` or `by_default`, and those of the user's own are `typed`.
Settings read_config(const Path& path);
// The file, under the flags. Where they change what a run's defaults followed from, those defaults are left out.
Settings config_under(const Path& path, const Overrides& flags);

// The settings that have an effect on that run.
Settings read_run_settings(const Path& folder);

}  // namespace infoflow

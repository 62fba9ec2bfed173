// Every owner's settings together, and which of them have an effect on a run.
#pragma once

#include "ifm/settings/setting.h"

namespace infoflow {

struct CatalogueEntry {
  const AnySetting* setting;
  std::string heading;  // its group's title and, if only some methods have it, their names
};

// Each setting once, in the order of --help and of config files.
const std::vector<CatalogueEntry>& catalogue();
// Throws UsageError if there is none.
const AnySetting& setting_named(const std::string& name);

// Whether this value of the setting is a path on this machine.
bool names_a_file(const AnySetting& setting, const std::string& text);

// Checks each name and value, and spells the values in their one way.
Settings normalized(Settings settings);
// Refuses what was typed for another source of data than the chosen one. It needs no defaults, so it can come first.
void require_one_source(const Settings& settings);
// Refuses a typed setting that would have no effect, and drops any other such. The rest all get a value.
Settings effective(const Settings& settings);

// Every setting that makes a run what it is: all but the machine's, and the data's place.
Overrides recipe_of(const Settings& settings);
// Names the first setting that would make a resumed run another run, but for those that are `free` to change.
std::string first_difference(const Settings& stored, const Settings& requested, const Names& free = {});

}  // namespace infoflow

// Each subcommand's arguments are one file in this folder, and one line in subcommands.def.
#pragma once

#include <CLI/CLI.hpp>

#include "ifm/data/source.h"
#include "ifm/settings/setting.h"

namespace infoflow {

#define SUBCOMMAND(add) void add(CLI::App& app);
#include "apps/arguments/subcommands.def"
#undef SUBCOMMAND

// Adds a flag for each setting that `wanted` accepts.
void add_settings(CLI::App& command, Overrides& overrides, const std::function<bool(const SettingInfo&)>& wanted,
                  bool show_defaults = false);

// Alone, a setting such as --flip means true. The parser would take whatever word follows it for its value.
Names with_switches_spelled_out(Names words);

bool is_among(const SettingInfo& info, std::initializer_list<std::string_view> names);
bool chooses_hardware(const SettingInfo& info);
// For data that has moved.
bool locates_data(const SettingInfo& info);
// How a source is read, and not what a trained run has fixed.
bool reads_data(const SettingInfo& info, const SourceEntry& source);

}  // namespace infoflow

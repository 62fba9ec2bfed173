#include "apps/arguments/arguments.h"

#include <algorithm>

#include "ifm/training/catalogue.h"
#include "ifm/training/recipe.h"

namespace infoflow {
namespace {

bool is_switch(const SettingInfo& info) { return info.fallback == "true" || info.fallback == "false"; }

}  // namespace

void add_settings(CLI::App& command, Overrides& overrides, const std::function<bool(const SettingInfo&)>& wanted,
                  bool show_defaults) {
  const Settings defaults = show_defaults ? resolve_recipe({}).settings : Settings();
  for (const auto& [setting, heading] : catalogue()) {
    if (!wanted(*setting)) continue;
    const std::string name = setting->name;
    CLI::Option* option =
        command
            .add_option_function<std::string>(
                "--" + name, [&overrides, name](const std::string& text) { overrides[name] = text; }, setting->help)
            ->group(heading)
            ->type_name(setting->choices ? CLI::detail::join(setting->choices(), "|") : "VALUE")
            ->default_str(show_defaults ? defaults.text(*setting) : "");
    if (is_switch(*setting)) option->type_name("[true|false]");
  }
}

Names with_switches_spelled_out(Names words) {
  Names switches;
  for (const auto& [setting, heading] : catalogue()) {
    if (is_switch(*setting)) switches.push_back("--" + setting->name);
  }
  for (auto word = words.begin(); word != words.end() && *word != "--"; ++word) {
    const bool has_value = word + 1 != words.end() && (word[1] == "true" || word[1] == "false");
    if (!has_value && std::ranges::count(switches, *word) > 0) *word += "=true";
  }
  return words;
}

bool is_among(const SettingInfo& info, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, info.name) > 0;
}

bool chooses_hardware(const SettingInfo& info) { return is_among(info, {"device", "precision", "threads", "graph"}); }

bool locates_data(const SettingInfo& info) {
  return info.role == Role::place || is_among(info, {"cache", "resident-mb"});
}

bool reads_data(const SettingInfo& info, const SourceEntry& source) {
  return std::ranges::count(source.settings.front()->settings, info.name, &SettingInfo::name) > 0 &&
         !is_among(info, {"correlation", "size", "fit", "split-seed"});
}

}  // namespace infoflow

#include "ifm/run/config_file.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>
#include <toml.hpp>
#include <utility>

#include "engine/error.h"
#include "ifm/run/folder.h"
#include "ifm/run/format1.h"
#include "ifm/training/catalogue.h"

namespace infoflow {
namespace {

constexpr const char* kDefaultsKey = "defaults";
constexpr const char* kBytesKey = "bytes";

// JSON's strings, numbers and lists are also TOML's. A path may hold bytes that no string of either can.
std::string to_toml_value(const SettingValue& value, const std::string& text) {
  const auto json = std::visit([](const auto& typed) { return nlohmann::json(typed); }, value);
  using Handler = nlohmann::json::error_handler_t;
  std::string dumped = json.dump(-1, ' ', false, Handler::ignore);
  if (dumped == json.dump(-1, ' ', false, Handler::replace) && text.find('\x7f') == std::string::npos) return dumped;
  return fmt::format("{{ {} = {} }}", kBytesKey, std::vector<std::uint8_t>(text.begin(), text.end()));
}

std::string line_of(const AnySetting& setting, const Settings& settings) {
  return fmt::format("{} = {}", setting.name,
                     to_toml_value(setting.parse(settings.text(setting)), settings.text(setting)));
}

std::string to_text(const std::string& key, const toml::value& value) {
  if (value.is_string()) return toml::get<std::string>(value);
  if (value.is_boolean()) return fmt::to_string(value.as_boolean());
  if (value.is_integer()) return fmt::to_string(value.as_integer());
  if (value.is_floating()) return fmt::to_string(value.as_floating());
  if (value.is_table() && value.contains(kBytesKey)) {
    const auto bytes = toml::find<std::vector<int>>(value, kBytesKey);
    return {bytes.begin(), bytes.end()};
  }
  require<UsageError>(value.is_array(), "'{}' in a config file must be a string, a number, true, false or a list", key);
  std::vector<std::string> items;
  for (const toml::value& item : value.as_array()) items.push_back(to_text(key, item));
  return fmt::format("{}", fmt::join(items, ","));
}

Overrides values_of(const toml::value& table) {
  Overrides values;
  for (const auto& [key, value] : table.as_table()) {
    if (key != kDefaultsKey || !value.is_table()) values[key] = to_text(key, value);
  }
  return values;
}

Settings settings_of(const toml::value& file, const Path& path) {
  Overrides values = values_of(file);
  const auto format = values.extract("format");
  if (!format) return values;
  const bool is_first = checked_format(path, format.mapped(), kRunFormat) == 1;
  if (is_first) values = format1::with_implied_settings(values);
  Settings settings = normalized(values);
  const Settings defaults = normalized(is_first                      ? format1::defaults(settings)
                                       : file.contains(kDefaultsKey) ? values_of(file.at(kDefaultsKey))
                                                                     : Overrides{});
  for (auto& [name, entry] : settings.entries) {
    const bool was_default = defaults.entries.contains(name) && defaults.entries.at(name).text == entry.text;
    entry.origin = was_default ? Origin::by_default : Origin::stored;
  }
  return settings;
}

}  // namespace

std::string settings_text(const Settings& settings) {
  std::string text;
  std::string last_heading;
  for (const auto& [setting, heading] : catalogue()) {
    if (!settings.has(*setting)) continue;
    if (heading != last_heading) text += fmt::format("\n# {}\n", heading.substr(0, heading.find(" (")));
    last_heading = heading;
    text += line_of(*setting, settings) + '\n';
  }
  return text;
}

std::string to_toml(const Settings& settings) {
  Names defaults;
  for (const auto& [setting, heading] : catalogue()) {
    if (settings.has(*setting) && !settings.is_chosen(*setting)) defaults.push_back(line_of(*setting, settings));
  }
  return fmt::format("format = {}\n{}\n# A value above that is also here was nobody's choice.\n{} = {{ {} }}\n",
                     kRunFormat, settings_text(settings), kDefaultsKey, fmt::join(defaults, ", "));
}

Settings read_config(const Path& path) {
  std::istringstream text(read_file(path));
  try {
    return settings_of(toml::parse(text, path.string()), path);
  } catch (const toml::exception& error) {
    const std::string_view report = error.what();
    fail("{} is not valid TOML: {}", path.string(), report.substr(0, report.find('\n')));
  }
}

Settings config_under(const Path& path, const Overrides& flags) {
  Settings settings = read_config(path);
  const auto stored = [&](const std::string& name) { return settings.text(setting_named(name)); };
  const auto changes = [&](const char* name) { return flags.contains(name) && flags.at(name) != stored(name); };
  const bool changes_source = flags.contains("data") && stored("data").empty();
  const bool changes_basis =
      changes_source || std::ranges::any_of(std::array{"method", "model", "init", "freeze"}, changes);
  const bool changes_length = flags.contains("steps") || flags.contains("epochs");
  std::erase_if(settings.entries, [&](const auto& each) {
    const auto& [name, entry] = each;
    if (name == "steps" || name == "epochs")
      return changes_length || (changes_basis && entry.origin == Origin::by_default);
    return entry.origin == Origin::by_default &&
           (changes_basis || name == "solver" || (changes_length && name.ends_with("warmup")));
  });
  settings.type(flags);
  return settings;
}

Settings read_run_settings(const Path& folder) {
  require(is_run(folder), "{} is not a run: it has no {} that ifm wrote", folder.string(), kConfigFile);
  return effective(read_config(folder / kConfigFile));
}

}  // namespace infoflow

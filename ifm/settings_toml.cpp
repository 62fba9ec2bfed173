#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <sstream>
#include <toml.hpp>
#include <utility>

#include "engine/error.h"
#include "ifm/settings.h"

namespace infoflow {
namespace {

constexpr int kFormat = 1;

std::string to_text(const std::string& key, const toml::value& value) {
  if (value.is_string()) return toml::get<std::string>(value);
  if (value.is_boolean()) return fmt::to_string(value.as_boolean());
  if (value.is_integer()) return fmt::to_string(value.as_integer());
  if (value.is_floating()) return fmt::to_string(value.as_floating());
  require<UsageError>(value.is_array(), "'{}' in a config file must be a string, a number, true, false or a list", key);
  std::vector<std::string> items;
  for (const toml::value& item : value.as_array()) items.push_back(to_text(key, item));
  return fmt::format("{}", fmt::join(items, ","));
}

toml::value parse(const Path& path) {
  std::istringstream text(read_file(path));
  try {
    return toml::parse(text, path.string());
  } catch (const toml::exception& error) {
    const std::string_view report = error.what();
    fail("{} is not valid TOML: {}", path.string(), report.substr(0, report.find('\n')));
  }
}

}  // namespace

// JSON's strings, numbers and lists are also TOML's.
std::string to_toml(const Settings& settings) {
  std::string text = fmt::format("format = {}\n", kFormat);
  std::string group;
  for (const SettingInfo& info : setting_table()) {
    if (std::exchange(group, info.group) != info.group) text += fmt::format("\n# {}\n", group);
    const nlohmann::json value = std::visit([&](auto member) { return nlohmann::json(settings.*member); }, info.member);
    text += fmt::format("{} = {}\n", info.name, value.dump());
  }
  return text;
}

Overrides read_toml(const Path& path) {
  Overrides overrides;
  const toml::value file = parse(path);
  for (const auto& [key, value] : file.as_table()) overrides[key] = to_text(key, value);
  if (const auto format = overrides.extract("format")) {
    require(format.mapped() == std::to_string(kFormat),
            "{} has format {}, and this ifm reads format {}: use a newer ifm", path.string(), format.mapped(), kFormat);
  }
  return overrides;
}

}  // namespace infoflow

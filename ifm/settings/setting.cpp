#include "ifm/settings/setting.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "engine/error.h"

namespace infoflow {
namespace {

void read(const SettingInfo& info, const std::string& text, std::string& value) {
  const Names choices = info.choices ? info.choices() : Names{text};
  require<UsageError>(std::ranges::count(choices, text) > 0, "--{} must be one of {}, not '{}'", info.name,
                      fmt::join(choices, ", "), text);
  value = text;
}

void read(const SettingInfo& info, const std::string& text, bool& value) {
  require<UsageError>(text == "true" || text == "false", "--{} must be true or false, not '{}'", info.name, text);
  value = text == "true";
}

template <class Number>
void read(const SettingInfo& info, const std::string& text, Number& value) {
  const char* end = text.data() + text.size();
  const std::from_chars_result result = std::from_chars(text.data(), end, value);
  require<UsageError>(result.ec == std::errc() && result.ptr == end && value >= info.least && value <= info.most,
                      "--{} must be a {} from {} to {}, not '{}'", info.name,
                      std::is_integral_v<Number> ? "whole number" : "number", info.least, info.most, text);
}

template <class Item>
void read(const SettingInfo& info, const std::string& text, std::vector<Item>& values) {
  std::istringstream items(text);
  for (std::string item; std::getline(items >> std::ws, item, ',');) read(info, item, values.emplace_back());
}

template <class Value>
std::string to_text(const Value& value) {
  return fmt::format("{}", value);
}

template <class Item>
std::string to_text(const std::vector<Item>& values) {
  return fmt::format("{}", fmt::join(values, ","));
}

}  // namespace

SettingValue AnySetting::parse(const std::string& text) const {
  SettingValue value = blank_;
  std::visit([&](auto& typed) { read(*this, text, typed); }, value);
  return value;
}

std::string AnySetting::normalized(const std::string& text) const {
  return std::visit([](const auto& value) { return to_text(value); }, parse(text));
}

const std::string& Settings::text(const AnySetting& setting) const {
  return has(setting) ? entries.at(setting.name).text : setting.fallback;
}

bool Settings::is_chosen(const AnySetting& setting) const {
  return has(setting) && entries.at(setting.name).origin != Origin::by_default;
}

void Settings::type(const Overrides& typed) {
  for (const auto& [name, value] : typed) entries[name] = {.text = value, .origin = Origin::typed};
}

void Settings::offer(const Overrides& defaults) {
  for (const auto& [name, value] : defaults) entries.emplace(name, Entry{.text = value, .origin = Origin::by_default});
}

void Settings::settle(const AnySetting& setting, const std::string& text) {
  offer({{setting.name, text}});
  entries.at(setting.name).text = text;
}

Overrides merged(Overrides earlier, const Overrides& later) {
  for (const auto& [name, value] : later) earlier[name] = value;
  return earlier;
}

}  // namespace infoflow

#include "ifm/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "ifm/method.h"

namespace infoflow {
namespace {

void parse(const SettingInfo& info, const std::string& text, std::string& value) {
  require<UsageError>(info.choices.empty() || std::ranges::count(info.choices, text) > 0,
                      "--{} must be one of {}, not '{}'", info.name, fmt::join(info.choices, ", "), text);
  value = text;
}

void parse(const SettingInfo& info, const std::string& text, bool& value) {
  require<UsageError>(text == "true" || text == "false", "--{} must be true or false, not '{}'", info.name, text);
  value = text == "true";
}

template <class Number>
void parse(const SettingInfo& info, const std::string& text, Number& value) {
  const char* end = text.data() + text.size();
  const std::from_chars_result result = std::from_chars(text.data(), end, value);
  require<UsageError>(result.ec == std::errc() && result.ptr == end && value >= info.least && value <= info.most,
                      "--{} must be a {} from {} to {}, not '{}'", info.name,
                      std::is_integral_v<Number> ? "whole number" : "number", info.least, info.most, text);
}

template <class Item>
void parse(const SettingInfo& info, const std::string& text, std::vector<Item>& values) {
  values.clear();
  std::istringstream items(text);
  for (std::string item; std::getline(items >> std::ws, item, ',');) parse(info, item, values.emplace_back());
}

void apply_overrides(const Overrides& overrides, Settings& settings) {
  for (const auto& entry : overrides) {
    const auto info = std::ranges::find(setting_table(), entry.first, &SettingInfo::name);
    require<UsageError>(info != setting_table().end(), "there is no setting '{}'", entry.first);
    std::visit([&](auto member) { parse(*info, entry.second, settings.*member); }, info->member);
  }
}

void require_one_source(const Settings& settings) {
  for (const SettingInfo& info : setting_table()) {
    if (info.text(settings) == info.text({})) continue;
    require<UsageError>(!info.is_for_files() || !settings.data.empty(), "--{} needs --data", info.name);
    require<UsageError>(!info.is_for_composed_data() || settings.data.empty(), "--{} does not go with --data",
                        info.name);
  }
  require<UsageError>(settings.shortcut != "texture" || settings.mnist.empty() == settings.textures.empty(),
                      "--mnist and --textures go together: give both, or neither for the embedded set");
}

std::vector<std::string> figures_to_select(const Settings& settings) {
  if (!settings.data.empty()) return {"accuracy"};
  if (settings.shortcut == "pixel") return {"digit"};
  return {"digit", "texture"};
}

// The recipes for random weights would wipe out what pretrained ones know.
void soften_for_fine_tuning(Settings& settings) {
  settings.learning_rate = std::min(settings.learning_rate, settings.optimizer == "sgd" ? 1e-3 : 2e-4);
  settings.weight_decay = std::min(settings.weight_decay, settings.optimizer == "adamw" ? 0.05 : 5e-4);
  settings.ifm_weight = std::min(settings.ifm_weight, 1.0);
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

std::string SettingInfo::text(const Settings& settings) const {
  return std::visit([&](auto field) { return to_text(settings.*field); }, member);
}

bool SettingInfo::is_for_files() const {
  return name == "data" || group == kImagesGroup || name.find("-column") != std::string::npos;
}

bool SettingInfo::is_for_composed_data() const { return group == kDataGroup && !is_for_files(); }

Settings resolve_settings(const Overrides& overrides) {
  Settings chosen;
  apply_overrides(overrides, chosen);
  Settings settings = method_defaults(chosen.method);
  // A method's own flow weights are for the flows of its own model.
  if (!chosen.taps.empty() || chosen.model != settings.model) settings.flow_weights.clear();
  if (!chosen.init.empty()) soften_for_fine_tuning(settings);
  apply_overrides(overrides, settings);
  require_one_source(settings);
  if (settings.select.empty()) settings.select = figures_to_select(settings);
  require<UsageError>(settings.epochs == 0 || !overrides.contains("steps"), "give --steps or --epochs, not both");
  require<UsageError>(!settings.critic.empty(), "--critic needs at least one width");
  return settings;
}

Overrides merged(Overrides earlier, const Overrides& later) {
  if (later.contains("steps") || later.contains("epochs")) {
    earlier.erase("steps");
    earlier.erase("epochs");
  }
  for (const auto& [name, value] : later) earlier[name] = value;
  return earlier;
}

Overrides recipe_of(const Settings& settings) {
  Overrides recipe;
  for (const SettingInfo& info : setting_table()) {
    if (info.group != kMachineGroup) recipe[info.name] = info.text(settings);
  }
  return recipe;
}

std::string first_difference(const Settings& stored, const Settings& requested) {
  const Overrides now = recipe_of(requested);
  for (const auto& [name, value] : recipe_of(stored)) {
    // Data may move. Its content is compared by fingerprint.
    if (name != "mnist" && name != "textures" && name != "data" && value != now.at(name)) {
      return fmt::format("--{} was '{}' and is now '{}'", name, value, now.at(name));
    }
  }
  return {};
}

}  // namespace infoflow

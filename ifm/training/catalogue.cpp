#include "ifm/training/catalogue.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "ifm/data/source.h"
#include "ifm/methods/method.h"
#include "ifm/settings/descent.h"
#include "ifm/settings/machine.h"

namespace infoflow {
namespace {

using Groups = std::vector<const SettingGroup*>;

const SettingGroup kMethodSettings{.title = "Method", .settings = {&kMethod, &kSeed}};
const Groups kCommonGroups{&kMethodSettings, &kModelSettings, &kDescentSettings, &kMachineSettings};

const SettingGroup* group_with(const Groups& groups, const AnySetting& setting) {
  const auto found = std::ranges::find_if(
      groups, [&](const SettingGroup* group) { return std::ranges::count(group->settings, &setting) > 0; });
  return found == groups.end() ? nullptr : *found;
}

Names methods_with(const AnySetting& setting) {
  Names names;
  for (const MethodEntry* method : all_methods()) {
    if (group_with(method->settings, setting) != nullptr) names.push_back(method->name);
  }
  return names;
}

std::vector<CatalogueEntry> list_all() {
  Groups groups;
  const auto add = [&](const Groups& more) { groups.insert(groups.end(), more.begin(), more.end()); };
  for (const SourceEntry* source : all_sources()) add(source->settings);
  add({kCommonGroups.begin(), kCommonGroups.end() - 1});
  for (const MethodEntry* method : all_methods()) add(method->settings);
  add({kCommonGroups.back()});
  std::vector<CatalogueEntry> entries;
  for (const SettingGroup* group : groups) {
    const Names owners = methods_with(*group->settings.front());
    const std::string heading =
        owners.empty() ? group->title : fmt::format("{} (--method {})", group->title, fmt::join(owners, ", "));
    for (const AnySetting* setting : group->settings) {
      if (std::ranges::count(entries, setting, &CatalogueEntry::setting) == 0)
        entries.push_back({.setting = setting, .heading = heading});
    }
  }
  return entries;
}

// As the rest of a sentence that starts with the flag; empty if the setting is not another source's.
std::string source_refusal(const AnySetting& setting, const Settings& settings) {
  if (group_with(source_of(settings).settings, setting) != nullptr) return "";
  for (const SourceEntry* source : all_sources()) {
    if (group_with(source->settings, setting) != nullptr) return source->refusal;
  }
  return "";
}

// Likewise; empty if the setting has an effect.
std::string refusal(const AnySetting& setting, const Settings& settings) {
  if (std::string text = source_refusal(setting, settings); !text.empty()) return text;
  const SettingGroup* group = nullptr;
  for (const Groups* groups : {&kCommonGroups, &source_of(settings).settings, &method_of(settings).settings}) {
    if (group == nullptr) group = group_with(*groups, setting);
  }
  if (group == nullptr) {
    return fmt::format("has no effect with --method {}: it is for {}", settings[kMethod],
                       fmt::join(methods_with(setting), ", "));
  }
  for (const WhyIdle& why_idle : {group->why_idle, setting.why_idle}) {
    const std::string reason = why_idle ? why_idle(settings) : "";
    if (!reason.empty()) return "has no effect, since " + reason;
  }
  return "";
}

}  // namespace

const std::vector<CatalogueEntry>& catalogue() {
  static const std::vector<CatalogueEntry> entries = list_all();
  return entries;
}

const AnySetting& setting_named(const std::string& name) {
  const auto found =
      std::ranges::find(catalogue(), name, [](const CatalogueEntry& each) { return each.setting->name; });
  require<UsageError>(found != catalogue().end(), "there is no setting '{}'", name);
  return *found->setting;
}

bool names_a_file(const AnySetting& setting, const std::string& text) {
  if (&setting == &kInit && (text == "none" || text.starts_with("hf:"))) return false;
  return setting.is_path && !text.empty();
}

Settings normalized(Settings settings) {
  for (auto& [name, entry] : settings.entries) entry.text = setting_named(name).normalized(entry.text);
  return settings;
}

void require_one_source(const Settings& settings) {
  for (const auto& [name, entry] : settings.entries) {
    const std::string text = source_refusal(setting_named(name), settings);
    require<UsageError>(text.empty() || entry.origin != Origin::typed || entry.text.empty(), "--{} {}", name, text);
  }
}

Settings effective(const Settings& settings) {
  Settings kept = settings;
  for (const auto& [setting, heading] : catalogue()) {
    const std::string text = refusal(*setting, settings);
    if (text.empty()) {
      kept.offer({{setting->name, setting->fallback}});
    } else if (const auto dropped = kept.entries.extract(setting->name)) {
      require<UsageError>(dropped.mapped().origin != Origin::typed || dropped.mapped().text.empty(), "--{} {}",
                          setting->name, text);
    }
  }
  return normalized(kept);
}

Overrides recipe_of(const Settings& settings) {
  Overrides recipe;
  for (const auto& [name, entry] : settings.entries) {
    if (setting_named(name).role == Role::recipe) recipe[name] = entry.text;
  }
  return recipe;
}

std::string first_difference(const Settings& stored, const Settings& requested, const Names& free) {
  for (const auto& [setting, heading] : catalogue()) {
    const bool may_change = setting->role != Role::recipe || std::ranges::count(free, setting->name) > 0;
    if (may_change || !stored.has(*setting) || !requested.has(*setting)) continue;
    if (stored.text(*setting) != requested.text(*setting)) {
      return fmt::format("--{} was '{}' and is now '{}'", setting->name, stored.text(*setting),
                         requested.text(*setting));
    }
  }
  return {};
}

}  // namespace infoflow

// A setting is declared once, beside the code that reads it. That makes it a flag, a config key and a line of --help.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace infoflow {

using Names = std::vector<std::string>;
// Values by setting name, as flags give them.
using Overrides = std::map<std::string, std::string>;
using SettingValue = std::variant<std::string, bool, int, double, Names, std::vector<int>, std::vector<double>>;

class Settings;

// Gives the reason why something would have no effect, such as "--objective is infonce", or else nothing.
using WhyIdle = std::function<std::string(const Settings&)>;

enum class Role : std::uint8_t {
  recipe,   // makes a run what it is
  place,    // says where the data lies, whose content is compared by its fingerprint
  machine,  // may change when a run is resumed
};

struct SettingInfo {
  std::string name, help;
  std::string fallback;  // the value where no method, model or source has a default
  double least = 0, most = 0;
  std::function<Names()> choices;
  Role role = Role::recipe;
  bool is_path = false;
  WhyIdle why_idle;
};

inline std::function<Names()> one_of(Names names) {
  return [names = std::move(names)] { return names; };
}

class AnySetting : public SettingInfo {
 public:
  // Throws UsageError for text that is no value of this setting.
  SettingValue parse(const std::string& text) const;
  // The one spelling of that value, so that equal values have equal texts.
  std::string normalized(const std::string& text) const;

 protected:
  AnySetting(SettingInfo info, SettingValue blank) : SettingInfo(std::move(info)), blank_(std::move(blank)) {}

 private:
  SettingValue blank_;
};

template <class Value>
class Setting : public AnySetting {
 public:
  explicit Setting(SettingInfo info) : AnySetting(std::move(info), Value{}) {}
};

// The settings of one owner, which --help and config files show together.
struct SettingGroup {
  std::string title;
  std::vector<const AnySetting*> settings;
  WhyIdle why_idle;  // of them all
};

enum class Origin : std::uint8_t {
  typed,       // a flag, or a line of the user's own config file
  stored,      // the user's choice for an earlier run
  by_default,  // nobody's choice
};

class Settings {
 public:
  struct Entry {
    std::string text;
    Origin origin = Origin::typed;
  };

  Settings() = default;
  Settings(const Overrides& typed) { type(typed); }

  template <class Value>
  Value operator[](const Setting<Value>& setting) const {
    return std::get<Value>(setting.parse(text(setting)));
  }
  // Its fallback, if it has no value here.
  const std::string& text(const AnySetting& setting) const;
  bool has(const AnySetting& setting) const { return entries.contains(setting.name); }
  bool is_chosen(const AnySetting& setting) const;

  // These replace what is there.
  void type(const Overrides& typed);
  // These only fill what is missing.
  void offer(const Overrides& defaults);
  // Replaces a value by what it stands for, such as "auto" by a device, and keeps its origin.
  void settle(const AnySetting& setting, const std::string& text);

  std::map<std::string, Entry> entries;
};

// `later` wins.
Overrides merged(Overrides earlier, const Overrides& later);

}  // namespace infoflow

#include "ifm/data/shortcut.h"

#include <algorithm>
#include <cmath>

#include "engine/error.h"
#include "ifm/data/source.h"

namespace infoflow {
namespace {

std::string unless_source_has_it(const Settings& settings) {
  const bool is_for_files = plants_mark(settings) || settings[kShortcut] == "none";
  if (is_for_files != settings[kData].empty()) return "";
  return is_for_files ? "composed digits take texture, colour or pixel" : "--data takes tag, tint, grating or none";
}

std::string unless_there_is_one(const Settings& settings) {
  return settings[kData].empty() || plants_mark(settings) ? "" : "--shortcut plants nothing";
}

}  // namespace

const Setting<std::string> kShortcut(
    {.name = "shortcut",
     .help = "What else gives the class away in training. The first three are for composed digits, and the others "
             "for --data, which by default gets none",
     .fallback = "texture",
     .choices = one_of({"texture", "colour", "pixel", "tag", "tint", "grating", "none"}),
     .why_idle = unless_source_has_it});
const Setting<double> kCorrelation(
    {.name = "correlation",
     .help = "The share of training images whose shortcut is their label's, from chance to 1",
     .fallback = "1",
     .most = 1,
     .why_idle = unless_there_is_one});
const SettingGroup kShortcutSettings{.title = "A planted shortcut", .settings = {&kShortcut, &kCorrelation}};

bool plants_mark(const Settings& settings) {
  const std::string name = settings[kShortcut];
  return name == "tag" || name == "tint" || name == "grating";
}

double aligned_share(const Settings& settings, int classes) {
  const double chance = 1.0 / classes;
  require<UsageError>(settings[kCorrelation] > chance - 1e-3,
                      "--correlation must be from {:.3g}, which is chance for {} classes, to 1", chance, classes);
  // A random shortcut also matches, by chance.
  return settings[kCorrelation] == 1 ? 1 : (settings[kCorrelation] - chance) / (1 - chance);
}

std::array<double, 3> hue_of(int label, int classes) {
  const auto channel = [&](int phase) {
    const double sector = std::fmod(phase + 6.0 * label / classes, 6);
    return 1 - std::clamp(std::min(sector, 4 - sector), 0.0, 1.0);
  };
  return {channel(5), channel(3), channel(1)};
}

}  // namespace infoflow

#include "ifm/analysis/audit/wording.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "ifm/analysis/audit/files.h"
#include "ifm/data/files/names.h"
#include "ifm/settings/machine.h"

namespace infoflow::audit {
namespace {

// With fewer held-out images than this, only a cue that is nearly always right could be told from chance.
constexpr int kFewHeldOut = 50;

// Rounding never makes it 0% or 100%.
std::string whole_percent(double share) {
  const bool is_near_an_end = (share > 0 && share < 0.02) || (share > 0.995 && share < 1);
  return fmt::format("{:.{}f}%", 100 * (is_near_an_end ? std::min(share, 0.999) : share), is_near_an_end ? 1 : 0);
}

std::string share_of(const Proportion& proportion) {
  return fmt::format("{} of {}", whole_percent(proportion.value()), counted(proportion.trials, "image"));
}

// A path that starts with a dash would be taken for a flag.
std::string path_word(const Path& path) {
  return shell_word((path.native().starts_with('-') ? "." / path : path).native());
}

}  // namespace

std::string headline(const Finding& finding) {
  return fmt::format("{} alone gives the class in {} of images; chance is {}.", finding.cue.kind.subject,
                     whole_percent(finding.evidence.accuracy), whole_percent(finding.evidence.chance));
}

std::string sharpest_value(const Audit& audit, const Finding& finding) {
  const Crosstab& counts = finding.counts;
  const std::vector<double> sizes = counts.by_class();
  const std::vector<double> totals = counts.by_value();
  const double images = std::accumulate(sizes.begin(), sizes.end(), 0.0);
  std::string sentence;
  double widest = -1;
  for (int value = 0; value < counts.values(); ++value) {
    const int label = finding.evidence.guesses[value];
    const double inside = counts.at(label, value) / std::max(sizes[label], 1.0);
    const double outside = (totals[value] - counts.at(label, value)) / std::max(images - sizes[label], 1.0);
    if (inside - outside <= widest) continue;
    widest = inside - outside;
    sentence =
        fmt::format("In training, {} of the class '{}' has {}, against {} of all other images.", whole_percent(inside),
                    audit.collection.classes()[label], value_title(finding, value), whole_percent(outside));
  }
  return sentence;
}

std::string shift_between_parts(const Finding& finding) {
  constexpr double kLeastDrop = 0.1;
  const Proportion& training = finding.agreement[static_cast<int>(Part::train)];
  for (const Part part : {Part::test, Part::validation}) {
    const Proportion& other = finding.agreement[static_cast<int>(part)];
    if (other.interval().high > training.interval().low - kLeastDrop) continue;
    return fmt::format("It agrees with the label in {} of training images, but in only {} of {} images.",
                       whole_percent(training.value()), whole_percent(other.value()),
                       part == Part::test ? "test" : "validation");
  }
  return "";
}

std::string reliance_text(const Finding& finding) {
  if (!finding.reliance) return "";
  const auto& [agrees, disagrees, hidden, swapped] = *finding.reliance;
  std::string text =
      agrees.trials == 0 || disagrees.trials == 0
          ? fmt::format("The cue agrees with the label in {} of the images that the run is tested on.",
                        agrees.trials == 0 ? "none" : "all")
          : fmt::format("The run is right on {} where the cue agrees with the label, and on {} where it does not.",
                        share_of(agrees), share_of(disagrees));
  if (hidden.trials == 0) return text;
  text += fmt::format(" Its prediction changes on {} when the cue is hidden", share_of(hidden));
  return text +
         (swapped.trials == 0 ? "." : fmt::format(", and on {} when it is swapped.", whole_percent(swapped.value())));
}

std::string nothing_found(const Audit& audit) {
  if (audit.held_out == 0) return "No cue could be tried, since no class has two different training images.";
  return fmt::format("None of the {} cues that were tried tells the class better than chance{}.", audit.tried,
                     audit.held_out_units < kFewHeldOut
                         ? fmt::format(", but with {} to measure on, most could not have shown it",
                                       counted(audit.held_out_units, "independent image"))
                         : "");
}

std::string copies_text(const Audit& audit) {
  if (audit.copies.empty()) return "No image is a copy or a near copy of another.";
  return fmt::format("{} found more than once: {} with different labels, and {} in more than one part.",
                     audit.copies.size() == 1 ? "1 picture was" : fmt::format("{} pictures were", audit.copies.size()),
                     std::ranges::count_if(audit.copies, &CopySet::differs_in_label),
                     std::ranges::count_if(audit.copies, &CopySet::crosses_parts));
}

std::string doubts_text(const Audit& audit) {
  if (std::isnan(audit.doubts.accuracy)) return "There are too few images to judge their labels.";
  return fmt::format("A classifier that is right on {} of images doubts {}.", whole_percent(audit.doubts.accuracy),
                     counted(audit.doubts.labels.size(), "label"));
}

std::string value_key(const Finding& finding, int value) {
  return fmt::format("{}-{}", finding.cue.kind.name, value + 1);
}

std::string value_title(const Finding& finding, int value) {
  const std::string& name = finding.cue.values.names[value];
  return value_key(finding, value) + (name.empty() ? "" : fmt::format(" ({})", name));
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-./:,+@").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  const bool is_shown =
      is_utf8(text) && std::ranges::none_of(text, [](unsigned char letter) { return std::iscntrl(letter); });
  std::string word = is_shown ? "'" : "$'";
  for (const char letter : text) {
    if (is_shown) {
      word += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
    } else {
      word += is_plain(letter) ? std::string(1, letter) : fmt::format("\\{:03o}", static_cast<unsigned char>(letter));
    }
  }
  return word + '\'';
}

std::string next_command(const Audit& audit, std::size_t rank) {
  const Path out = (audit.request.out / "").lexically_normal().parent_path();
  const std::string& cue = audit.findings[rank].cue.kind.name;
  Names words{"ifm train --data", path_word(out / (rank == 0 ? kGroupsFile : kCuesFile))};
  if (rank > 0) words.push_back("--attribute-columns " + cue);
  words.emplace_back("--method dfr --freeze all");
  // Training would choose another model for other weights or another shape.
  Overrides typed = audit.request.settings;
  if (typed.contains(kInit.name) || typed.contains(kWidth.name) || typed.contains(kDepth.name)) {
    typed[kModel.name] = audit.collection.settings()[kModel];
  }
  for (const std::string& name : {kModel.name, kInit.name, kWidth.name, kDepth.name, kSize.name, kCache.name}) {
    if (typed.contains(name)) words.push_back(fmt::format("--{} {}", name, path_word(typed[name])));
  }
  words.push_back("--out " + path_word(out / ("against-" + cue)));
  return fmt::format("{}", fmt::join(words, " "));
}

}  // namespace infoflow::audit

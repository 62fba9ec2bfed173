#include "apps/audit/finding_section.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "apps/audit/tiles.h"
#include "apps/report/page.h"
#include "ifm/analysis/audit/wording.h"
#include "ifm/data/files/names.h"

namespace infoflow::audit {
namespace {

constexpr std::size_t kOpenFindings = 2;
constexpr int kMostValuesShownInFull = 10;
constexpr std::size_t kMostNamedClasses = 4;

class FindingSection {
 public:
  FindingSection(const Audit& audit, std::size_t rank)
      : audit_(audit),
        collection_(audit.collection),
        finding_(audit.findings[rank]),
        values_(finding_.cue.values),
        rank_(rank),
        is_open_(rank == 0 || (rank < kOpenFindings && !finding_.echoes)),
        members_(values_.count()) {
    for (int item = 0; item < collection_.size(); ++item) {
      if (collection_.items()[item].part == Part::train) members_[values_.of_item[item]].push_back(item);
    }
  }

  std::string html() const {
    std::string evidence = place_figure();
    for (int value = 0; value < values_.count(); ++value) evidence += value_sheet(value);
    evidence += counts_table() + contradictions() + command();
    return fmt::format(
        R"(<div id="finding-{}">{}</div>)", rank_ + 1,
        section(fmt::format("{}. {}", rank_ + 1, headline(finding_)),
                sentences() + (is_open_ ? evidence : folded("Examples, counts and what to do", evidence))));
  }

 private:
  std::string sentences() const {
    std::string text = fmt::format(
        "The 95% interval is {}, on {} that the cue was not learned from, with all classes counted alike. {}",
        interval_text(finding_.evidence.interval), counted(audit_.held_out, "training image"),
        sharpest_value(audit_, finding_));
    if (finding_.echoes) {
      text +=
          fmt::format(" It tells little that finding {} does not, and may be a trace of that.", *finding_.echoes + 1);
    }
    if (finding_.cue.kind.family == Family::scene) {
      text +=
          " The scene is what surrounds the subject, and its style. Where the subject fills the picture, the scene "
          "shows some of that too.";
    }
    std::string html = paragraph(text);
    for (const std::string& notice : {shift_between_parts(finding_), reliance_text(finding_)}) {
      if (!notice.empty()) html += fmt::format(R"(<p class="notice">{}</p>)", escaped(notice));
    }
    return html;
  }

  Image mean_image(int value) const {
    std::vector<double> sums(3 * Thumbnail::kCells);
    for (const int item : members_[value]) {
      const Thumbnail& thumbnail = audit_.measurements.thumbnails[item];
      for (std::size_t at = 0; at < sums.size(); ++at)
        sums[at] += thumbnail.values[at / 3 * Thumbnail::kChannels + at % 3];
    }
    Image image{.height = Thumbnail::kSide, .width = Thumbnail::kSide};
    for (const double sum : sums)
      image.pixels.push_back(std::lround(sum / std::max<std::size_t>(members_[value].size(), 1)));
    return image;
  }

  std::string place_figure() const {
    if (!finding_.cue.place) return "";
    const HostTensor map{.shape = {Thumbnail::kSide, Thumbnail::kSide}, .values = finding_.cue.place->map};
    std::string tiles = fmt::format("<div>{}Bright where the class can be read</div>",
                                    picture(heat_image(map, 0, std::ranges::max(map.values)), "The map"));
    for (int value = 0; value < values_.count(); ++value) {
      const std::string key = value_key(finding_, value);
      tiles += fmt::format("<div>{}{}</div>", picture(mean_image(value), "The mean of " + key), escaped(key));
    }
    return titled_figure("Where it lies, and the mean image of each value", sheet(tiles, "map"));
  }

  // From the firmer half of those that agree with their label, or that do not.
  std::string examples(int value, bool agree, std::size_t most) const {
    std::vector<int> items;
    std::ranges::copy_if(members_[value], std::back_inserter(items),
                         [&](int item) { return finding_.agrees[item] == agree; });
    std::ranges::stable_sort(items, std::greater(), [&](int item) { return values_.margins[item]; });
    items.resize(std::max(std::min(most, items.size()), items.size() / (agree ? 2 : 4)));
    std::string tiles;
    for (const int item : spread_over(items, most)) tiles += tile(collection_, item, options(!agree));
    return sheet(tiles, agree ? "usual" : "unusual");
  }

  TileOptions options(bool is_marked) const {
    const Edit edit = finding_.cue.kind.edit;
    return {
        .is_marked = is_marked, .keeps_shape = edit == Edit::size || edit == Edit::shape, .side = is_open_ ? 128 : 80};
  }

  std::string value_sheet(int value) const {
    if (members_[value].empty()) return "";
    Names usual;
    std::vector<bool> is_named(collection_.classes().size());
    for (const int item : members_[value]) {
      const int label = collection_.items()[item].label;
      if (finding_.agrees[item] && !is_named[label]) usual.push_back(collection_.classes()[label]);
      is_named[label] = true;
    }
    const bool is_full = is_open_ || values_.count() <= kMostValuesShownInFull;
    return fmt::format(R"(<div class="value"><h3>{} <small>{}{}</small></h3>{}{}</div>)",
                       escaped(value_title(finding_, value)), counted(members_[value].size(), "training image"),
                       usual.empty() ? "" : escaped(", usual for " + some_of(usual, kMostNamedClasses)),
                       examples(value, true, is_full ? 6 : 3), examples(value, false, is_full ? 3 : 1));
  }

  std::string counts_table() const {
    const Crosstab& counts = finding_.counts;
    const std::vector<double> sizes = counts.by_class();
    std::string rows = "<tr><th>class</th>";
    for (int value = 0; value < counts.values(); ++value) rows += fmt::format("<th>{}</th>", value + 1);
    for (int label = 0; label < counts.classes(); ++label) {
      rows += fmt::format("</tr><tr><th>{}</th>", escaped(collection_.classes()[label]));
      for (int value = 0; value < counts.values(); ++value) {
        const double count = counts.at(label, value);
        rows += count == 0 ? "<td></td>"
                           : fmt::format(R"(<td style="background:#2a7de1{:02x}">{:.0f}</td>)",
                                         std::lround(150 * count / sizes[label]), count);
      }
    }
    return titled_figure("Training images of each class with each value",
                         fmt::format(R"(<div class="counts"><table>{}</tr></table></div>)", rows));
  }

  std::string contradictions() const {
    const std::vector<int>& items = finding_.contradicting;
    if (items.empty()) {
      return titled_figure(
          "Images that contradict it",
          paragraph("No training image does, so a model cannot learn that this cue may be wrong. Collect some."));
    }
    std::string tiles;
    for (const int item : std::span(items).first(std::min<std::size_t>(is_open_ ? 20 : 10, items.size()))) {
      TileOptions own = options(false);
      own.note = value_key(finding_, values_.of_item[item]);
      tiles += tile(collection_, item, own);
    }
    return titled_figure(
        "Images that contradict it",
        paragraph(fmt::format("The value is unusual for the class in {}, like those framed in red above. These are the "
                              "clearest. If the cue is a shortcut, more images like them are the best cure.",
                              counted(items.size(), "training image"))) +
            sheet(tiles));
  }

  std::string command() const {
    return titled_figure("If it is a shortcut, train against it",
                         fmt::format("<pre>{}</pre>", escaped(next_command(audit_, rank_))));
  }

  const Audit& audit_;
  const Collection& collection_;
  const Finding& finding_;
  const Values& values_;
  std::size_t rank_;
  bool is_open_;
  std::vector<std::vector<int>> members_;  // the training items of each value
};

}  // namespace

std::string finding_section(const Audit& audit, std::size_t rank) { return FindingSection(audit, rank).html(); }

}  // namespace infoflow::audit

#include "apps/audit/audit_page.h"

#include "apps/audit/finding_section.h"
#include "apps/audit/tiles.h"
#include "ifm/analysis/audit/wording.h"
#include "ifm/data/files/names.h"

namespace infoflow::audit {
namespace {

constexpr std::string_view kStyle = R"(
h2{font-size:1.35em}section>p:first-of-type{margin-top:.2em}
.ranks{list-style:none;margin:.8em 0;padding:0}
.ranks li{display:grid;grid-template-columns:minmax(0,17em) minmax(70px,1fr) 3.2em;gap:10px;align-items:center;padding:2px 0}
.ranks b{text-align:right;font-variant-numeric:tabular-nums}.ranks .echo{opacity:.65}
.bar{position:relative;height:12px;border-radius:3px;background:var(--page)}
.bar i{position:absolute;inset:0 auto 0 0;border-radius:3px;background:var(--accent)}
.bar u{position:absolute;inset:-3px auto;width:2px;background:var(--ink)}
.value{display:grid;grid-template-columns:minmax(0,6fr) minmax(0,3fr);gap:0 18px}.value h3{grid-column:1/-1;margin-top:.9em}
.value h3 small{font-weight:400}.value .sheet{align-content:start;gap:4px}
.value .usual{grid-template-columns:repeat(6,minmax(0,1fr))}.value .unusual{grid-template-columns:repeat(3,minmax(0,1fr))}
@media(max-width:640px){.value{grid-template-columns:minmax(0,1fr)}.value .usual{grid-template-columns:repeat(3,minmax(0,1fr))}}
.sheet img{aspect-ratio:1;object-fit:contain}.sheet small{display:block}
.sheet .wrong img{outline:2px solid var(--bad);outline-offset:-2px}
.map{grid-template-columns:repeat(auto-fill,minmax(88px,1fr))}.map>:first-child{grid-area:span 2/span 2}
.counts{max-height:28em;overflow:auto}.counts table{width:auto;font-size:13px}
.counts td,.counts th{padding:3px 9px;text-align:right}.counts tr:first-child th{position:sticky;top:0;background:var(--card)}
.counts th:first-child{text-align:left;max-width:14em;min-width:6em;overflow-wrap:anywhere}
.sets{display:flex;flex-wrap:wrap;gap:10px 26px}.sets .sheet{display:flex;flex-wrap:wrap}.sets .sheet div{width:96px}
pre{background:var(--page);border-radius:6px;padding:8px 12px;user-select:all}
)";

constexpr std::size_t kMostCopySets = 24, kMostInCopySet = 4, kMostDoubts = 30;

std::string rank_line(const Finding& finding, std::size_t rank) {
  return fmt::format(
      R"(<li{0}><a href="#finding-{1}">{1}. {2}</a><span class="bar"><i style="width:{3:.1f}%"></i><u style="left:{4:.1f}%"></u></span><b>{3:.0f}%</b></li>)",
      finding.echoes ? R"( class="echo")" : "", rank + 1, escaped(finding.cue.kind.subject),
      100 * finding.evidence.accuracy, 100 * finding.evidence.chance);
}

std::string summary(const Audit& audit) {
  std::string html;
  if (audit.findings.empty()) {
    html = paragraph(nothing_found(audit));
  } else {
    html = paragraph(fmt::format(
        "Of {} cues, these give the class away beyond chance. Each bar is how often the cue alone names the class, "
        "and the line is chance. The narrowest and most clear-cut cues come first, and a pale one adds little to "
        "those above it. A cue may be a fair part of what you classify: only you can judge that.",
        audit.tried));
    html += R"(<ol class="ranks">)";
    for (std::size_t rank = 0; rank < audit.findings.size(); ++rank) html += rank_line(audit.findings[rank], rank);
    html += "</ol>";
  }
  html += fmt::format(R"(<p><a href="#copies">{}</a> <a href="#labels">{}</a></p>)", escaped(copies_text(audit)),
                      escaped(doubts_text(audit)));
  if (audit.run) {
    html += paragraph(fmt::format("The run {}, with its weights '{}', is right on {} of the {} that it is tested on.",
                                  audit.run->name, audit.run->weights, percent(audit.run->accuracy.value()),
                                  counted(audit.run->accuracy.trials, "image")));
  }
  std::string data;
  for (const std::string& line : audit.collection.summary()) data += paragraph(line);
  return section(audit.findings.empty() ? "No shortcut was found" : "What gives the class away",
                 html + folded("The data", data));
}

std::string copies_section(const Audit& audit) {
  std::string sets;
  std::size_t shown = 0;
  for (const CopySet& set : audit.copies) {
    if (shown == kMostCopySets || !(set.differs_in_label || set.crosses_parts)) break;
    std::string tiles;
    for (const int item : telling_members(audit.collection, set, kMostInCopySet)) {
      tiles += tile(audit.collection, item,
                    {.note = part_name(audit.collection.items()[item].part),
                     .is_marked = set.differs_in_label,
                     .keeps_shape = true});
    }
    sets += sheet(tiles);
    ++shown;
  }
  std::string html = paragraph(copies_text(audit));
  if (shown > 0) {
    html += paragraph(
        fmt::format("A copy in another part makes testing look better than it is, and a copy with another label "
                    "is a mistake. Here {}; audit.json lists them all.",
                    shown == 1 ? "is one" : fmt::format("are {}", shown)));
  }
  return fmt::format(R"(<div id="copies">{}</div>)",
                     section("Copies", html + R"(<div class="sets">)" + sets + "</div>"));
}

std::string doubts_section(const Audit& audit) {
  const std::vector<Doubt>& doubts = audit.doubts.labels;
  std::string tiles;
  for (const Doubt& doubt : std::span(doubts).first(std::min(kMostDoubts, doubts.size()))) {
    tiles += tile(
        audit.collection, doubt.item,
        {.note = fmt::format("{}? {:.0f}%", audit.collection.classes()[doubt.suggested], 100 * doubt.probability)});
  }
  const std::string help =
      doubts.empty()
          ? ""
          : " Under each image are its label and the classifier's guess. The classifier takes shortcuts too, so "
            "an image that contradicts a finding may be here with the right label.";
  return fmt::format(R"(<div id="labels">{}</div>)",
                     section("Labels to check", paragraph(doubts_text(audit) + help) + sheet(tiles)));
}

}  // namespace

Page audit_page(const Audit& audit) {
  std::string html = summary(audit);
  for (std::size_t rank = 0; rank < audit.findings.size(); ++rank) html += finding_section(audit, rank);
  return {.title = "InfoFlow audit", .style = kStyle, .html = html + copies_section(audit) + doubts_section(audit)};
}

}  // namespace infoflow::audit

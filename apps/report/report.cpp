#include "apps/report/report.h"

#include <sstream>

#include "apps/report/sections.h"
#include "ifm/run/config_file.h"

namespace infoflow {
namespace {

constexpr std::string_view kStyle = R"(
svg{width:100%}svg text{font-size:11px;fill:var(--soft)}
.rule{stroke:var(--line)}.curve{fill:none;stroke:var(--c);stroke-width:2.2;stroke-linejoin:round;stroke-linecap:round}
.c0{--c:#2a7de1}.c1{--c:#e8772e}.c2{--c:#2ca36b}.c3{--c:#c94f9b}.c4{--c:#8a6be0}.c5{--c:#b59a16}.c6{--c:#1fa9ba}.c7{--c:#8b8f98}
.legend{list-style:none;margin:0;padding:0;display:flex;flex-wrap:wrap;gap:0 16px;font-size:.9em;overflow-wrap:anywhere}
.legend i{display:inline-block;width:14px;height:4px;margin:0 6px 3px 0;border-radius:2px;background:var(--c)}
.results td[rowspan]{vertical-align:top}.results .weights{text-align:left;white-space:nowrap}
.wide .name{min-width:8em}.columns .results{font-size:clamp(12px,3vw,14px)}.headline{color:var(--ink);font-size:1.1em}details details summary,figure summary{margin-top:.4em}
.bars th{font-weight:400;color:var(--soft)}.bars td:last-child{width:22%;padding-left:10px}
.bars td:nth-child(4){white-space:nowrap;color:var(--soft)}.bar{position:relative;height:10px;border-radius:5px;background:var(--line)}
.bar i,.bar b{position:absolute;top:0;height:10px;background:var(--accent)}.bar i{opacity:.4;border-radius:5px}.bar b{width:3px;margin-left:-1.5px}
.grid{table-layout:fixed;text-align:center;font-size:12px}.grid td{padding:5px 0}.grid th{color:var(--soft);font-weight:400}
.matrix th{overflow:hidden;text-overflow:ellipsis;white-space:nowrap}.matrix th:first-child{text-align:right;padding-right:6px}
.matrix td{border:1px solid var(--card)}.matrix.crowded{font-size:10px;min-width:400px}.crowded td{padding:2px 0}
.upright span{display:inline-block;writing-mode:vertical-rl;rotate:180deg;max-height:8em;overflow:hidden;text-overflow:ellipsis}.upright th{vertical-align:bottom}
.speckles img{display:block;width:100%;max-width:400px;image-rendering:pixelated}
.ideal{stroke:var(--soft);stroke-dasharray:4 4}.whisker{stroke:var(--accent);stroke-width:1.5}.dot{fill:var(--accent)}.mass{fill:var(--line)}
.strip{display:grid;grid-template-columns:repeat(10,minmax(0,1fr));gap:0 3px;text-align:center;font-size:12px;line-height:1.25;overflow-wrap:anywhere}
.card{display:grid;grid-row:span 6;grid-template-rows:subgrid;grid-template-columns:minmax(0,1fr)}.card>:first-child{align-self:end;padding-top:6px}
.strip img{width:100%;display:block;border-radius:3px;margin-bottom:2px}.strip small{font-size:1em}
@media(max-width:700px){.strip{grid-template-columns:repeat(5,minmax(0,1fr));font-size:11px}}
.ramp{display:inline-block;width:70px;height:10px;border-radius:2px;background:linear-gradient(90deg,#08061e,#50146e,#b9375a,#f58c1e,#fcfabe)}
.row{margin:8px 0 2px;font-size:.85em}
)";

std::string settings_list(const Settings& settings) {
  std::string html;
  std::istringstream lines(settings_text(settings));
  for (std::string line; std::getline(lines, line);) html += escaped(line) + '\n';
  return folded("Settings", fmt::format("<pre>{}</pre>", html));
}

std::string columns(const std::string& html) { return fmt::format(R"(<div class="columns">{}</div>)", html); }

std::string run_section(const RunReport& run) {
  return section(run.name, overview(run) +
                               columns(accuracy_figures(run) + confusion_figure(run) + calibration_figure(run)) +
                               gallery(run) + columns(curves(run)) + settings_list(run.settings));
}

// Runs in different places may have folders of the same name.
void tell_apart(std::vector<RunReport>& runs) {
  std::map<std::string, int> uses;
  for (RunReport& run : runs) {
    const int earlier = uses[run.name]++;
    if (earlier > 0) run.name += fmt::format(" ({})", earlier + 1);
  }
}

}  // namespace

void write_report(const Path& path, std::vector<RunReport> runs) {
  tell_apart(runs);
  Page page{.title = "InfoFlow report", .style = kStyle, .html = comparison(runs)};
  for (const RunReport& run : runs) page.html += run_section(run);
  write_page(path, page);
}

}  // namespace infoflow

#include "apps/report/report.h"

#include <algorithm>
#include <utility>

#include "apps/report/figures.h"
#include "apps/text.h"

namespace infoflow {
namespace {

constexpr std::string_view kOpening =
    R"(<!doctype html><html lang="en"><head><meta charset="utf-8"><meta name="generator" content="InfoFlow">)";

constexpr std::string_view kStyle = R"(
:root{color-scheme:light dark;--ink:#1b2230;--soft:#5d6778;--line:#dde2ea;--card:#fff;--page:#f4f6f9}
@media(prefers-color-scheme:dark){:root{--ink:#e6e9ef;--soft:#9aa4b5;--line:#333b49;--card:#1c212b;--page:#12151c}}
*{box-sizing:border-box}
body{margin:0 auto;max-width:1080px;padding:12px;font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--page)}
section{background:var(--card);border:1px solid var(--line);border-radius:10px;padding:clamp(10px,2vw,22px);margin:14px 0}
h1{font-size:1.6em;margin:.5em 0}h2{margin:0 0 .2em;overflow-wrap:anywhere}h3{font-size:1em;margin:1.2em 0 .4em}
p,small{color:var(--soft)}p{margin:.3em 0 .6em}
.columns{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(100%,400px),1fr));gap:0 32px}
figure{margin:0;min-width:0}svg{width:100%}svg text{font-size:11px;fill:var(--soft)}
.rule{stroke:var(--line)}.curve{fill:none;stroke:var(--c);stroke-width:2.2;stroke-linejoin:round;stroke-linecap:round}
.c0{--c:#2a7de1}.c1{--c:#e8772e}.c2{--c:#2ca36b}.c3{--c:#c94f9b}.c4{--c:#8a6be0}.c5{--c:#b59a16}.c6{--c:#1fa9ba}.c7{--c:#8b8f98}
.legend{list-style:none;margin:0;padding:0;display:flex;flex-wrap:wrap;gap:0 16px;font-size:.9em;overflow-wrap:anywhere}
.legend i{display:inline-block;width:14px;height:4px;margin:0 6px 3px 0;border-radius:2px;background:var(--c)}
table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}
.results{font-size:clamp(12px,3vw,15px)}.results td,.results th{padding:5px 4px;text-align:right;border-bottom:1px solid var(--line)}
.results .name{min-width:4.5em;text-align:left;overflow-wrap:anywhere;vertical-align:top}.results .weights{text-align:left;white-space:nowrap}
.grid{table-layout:fixed;text-align:center;font-size:12px}.grid td{padding:5px 0}.grid th{color:var(--soft)}
.strip{display:grid;grid-template-columns:repeat(10,minmax(0,1fr));gap:3px;text-align:center;font-size:clamp(10px,2vw,14px);overflow-wrap:anywhere}
.strip img{width:100%;display:block;image-rendering:pixelated;border-radius:3px}
.row{margin:6px 0 2px;font-size:.85em}.right{color:#2ca36b}.wrong{color:#d9534f}
pre{white-space:pre-wrap;overflow-wrap:anywhere;font-size:13px}summary{cursor:pointer;margin-top:1em}
)";

constexpr std::size_t kMostGroups = 40;

std::string capitalized(std::string text) {
  text[0] = static_cast<char>(std::toupper(text[0]));
  return text;
}

// Of the runs on composed data, or of those on image files.
std::string summary(const std::vector<RunReport>& all, bool composed) {
  std::string rows;
  std::string header;
  std::map<std::string, std::vector<Curve>> validation;  // by figure
  int runs = 0;
  for (const RunReport& run : all) {
    if (run.schema.composed != composed) continue;
    std::string name =
        fmt::format(R"(<td class="name" rowspan="{}"><b>{}</b><br><small>{}{}</small></td>)", run.result.weights.size(),
                    escaped(run.name), escaped(run.settings.method), run.result.synthetic ? ", synthetic" : "");
    for (const auto& [weights, step, test] : run.result.weights) {
      rows += fmt::format(R"(<tr>{}<td class="weights">{}{}</td>)", std::exchange(name, ""), escaped(weights),
                          weights == kLastWeights ? "" : "*");
      header.clear();
      for (const auto& [figure, value] : test.figures) {
        header += fmt::format("<th>{}</th>", escaped(figure));
        rows += fmt::format("<td>{}</td>", percent(value));
      }
      rows += "</tr>";
    }
    for (const Curve& curve : run.metrics.validation) validation[curve.name].push_back({run.name, "", curve.points});
    ++runs;
  }
  if (runs == 0) return "";
  std::string charts;
  for (const auto& [figure, curves] : validation) {
    const char* noun = figure == "accuracy" ? "" : " accuracy";
    if (runs > 1) charts += line_chart(capitalized(figure) + noun + " in validation", curves, Chart::accuracy_by_step);
  }
  return fmt::format(
      R"(<section><h2>Test accuracy</h2><p>{}</p><table class="results"><tr><th class="name">run</th><th class="weights">weights</th>{}</tr>{}</table>)"
      R"(<p>* Selected with {}validation labels.</p><div class="columns">{}</div></section>)",
      composed
          ? "In training each digit has its own shortcut, and in testing that is random or absent. <b>Texture</b> is "
            "how often the shortcut's class is named: by the same output, or by dual's second head. <b>Aligned</b> "
            "is the digit accuracy with the training shortcuts."
          : "A group is a label with its attributes. A <b>worst group</b> far below the <b>accuracy</b> is the "
            "mark of a shortcut.",
      header, rows, composed ? "shifted " : "", charts);
}

std::string strip(const std::string& label, const std::string& cells) {
  return fmt::format(R"(<p class="row">{}</p><div class="strip">{}</div>)", label, cells);
}

std::string example_cells(const Schema& schema, const std::vector<Example>& examples, bool with_guess) {
  std::string cells;
  for (const auto& [image, label, cue, guess] : examples) {
    std::string description = fmt::format("{} {}", schema.label.name, schema.label.values[label]);
    for (std::size_t index = 0; index < schema.attributes.size(); ++index) {
      const Attribute& attribute = schema.attributes[index];
      description += fmt::format(", {} {}", attribute.name, attribute.values[schema.value_in(cue, index)]);
    }
    const bool names_texture = schema.composed && !schema.attributes.empty() && guess == cue;
    const std::string caption =
        with_guess ? fmt::format(R"(<span class="{}">{} {}</span>)", guess == label ? "right" : "wrong",
                                 escaped(schema.label.values[guess]),
                                 guess == label  ? "✓"
                                 : names_texture ? "T"
                                                 : "✗")
                   : escaped(schema.label.values[label]);
    cells += fmt::format("<div>{}{}</div>", picture(image, description), caption);
  }
  return cells;
}

// Each map has its own scale, cut at its 99th percentile so that one pixel cannot darken the rest.
std::string map_cells(const HeatMaps& maps) {
  std::string cells;
  for (const HostTensor& map : maps.of_example) {
    std::vector<float> sorted = map.values;
    std::ranges::stable_sort(sorted);
    const float low = sorted[sorted.size() / 100];
    const float high = sorted[sorted.size() * 99 / 100];
    cells += picture(heat_image(map, low, high), fmt::format("{}, from {:.3g} to {:.3g}", maps.name, low, high));
  }
  return cells;
}

std::string pictures(const Schema& schema, const Inspection& inspection) {
  std::string html =
      "<h3>What the last weights see</h3>" +
      strip("Training images", example_cells(schema, inspection.training, false)) +
      strip(schema.composed ? "Test images, with the guess: ✓ the digit, T the texture's class, ✗ neither"
                            : "Test images, with the guess",
            example_cells(schema, inspection.test, true));
  for (const HeatMaps& maps : inspection.maps) {
    const bool is_saliency = &maps == &inspection.maps.front();
    html += strip(is_saliency
                      ? "Saliency: how much each pixel moves the guessed logit"
                      : escaped(maps.name) +
                            ": the critic's score, bright where a position's information survives into the next map",
                  map_cells(maps));
  }
  return html;
}

std::string groups_figure(const RunReport& run) {
  const Scores& last = run.result.named(kLastWeights).test;
  if (!run.schema.composed) {
    return fmt::format("<figure><h3>Accuracy in each group</h3>{}<p>{} of {} groups, the worst first.</p></figure>",
                       html_table(group_table(run.result, kMostGroups)), std::min(kMostGroups, last.groups.size()),
                       last.groups.size());
  }
  if (run.schema.attributes.empty()) return "";
  return fmt::format(
      "<figure><h3>Digit accuracy on each texture</h3>{}<p>The last weights, in %. Rows are digits, and columns are "
      "textures. Training saw {} the diagonal.</p></figure>",
      accuracy_grid(last.grid), run.settings.correlation == 1 ? "only" : "mostly");
}

std::string probe_charts(const ProbeResult& probe) {
  std::string html;
  for (const auto& [name, layers] : probe.attributes) {
    html += line_chart(fmt::format("The {}, read from each layer ({}, step {})", name, probe.weights, probe.step),
                       layers, Chart::accuracy_by_labels);
  }
  return html;
}

std::string run_section(const RunReport& run) {
  std::vector<Curve> flows;
  std::vector<Curve> losses;
  for (const Curve& curve : run.metrics.terms) (curve.name.starts_with('F') ? flows : losses).push_back(curve);
  return fmt::format(
      R"(<section><h2>{}</h2><p>{} with {} on {}. {} steps in {:.1f} s on {}.</p>{}<div class="columns">{}{}{}{}{})"
      R"(</div><details><summary>Settings</summary><pre>{}</pre></details></section>)",
      escaped(run.name), escaped(run.settings.model), escaped(run.settings.method), escaped(run.result.data),
      run.result.steps, run.result.seconds, escaped(run.result.machine), pictures(run.schema, run.inspection),
      line_chart("Validation accuracy", run.metrics.validation, Chart::accuracy_by_step), groups_figure(run),
      run.probe ? probe_charts(*run.probe) : "", line_chart("Loss", losses, Chart::values_by_step),
      flows.empty() ? "" : line_chart("Information flow", flows, Chart::values_by_step),
      escaped(to_toml(run.settings)));
}

}  // namespace

RunReport describe_run(const Path& folder, const Settings& settings, const Dataset& data, const Checkpoint& checkpoint,
                       const RunResult& result) {
  Settings shown = settings;
  // A report is passed around, and should not give away its owner's folders.
  for (std::string* path : shown.paths()) *path = Path(*path).filename().string();
  return {std::filesystem::canonical(folder).filename().string(),
          shown,
          data.schema(),
          result,
          Metrics::read(folder / kMetricsFile),
          inspect(settings, data, checkpoint),
          std::filesystem::exists(folder / kProbeFile) ? std::optional(ProbeResult::read(folder)) : std::nullopt};
}

std::string report_html(const std::vector<RunReport>& runs) {
  std::string html = fmt::format(
      R"({}<meta name="viewport" content="width=device-width,initial-scale=1"><title>InfoFlow report</title>)"
      "<style>{}</style></head><body><h1>InfoFlow report</h1>{}{}",
      kOpening, kStyle, summary(runs, true), summary(runs, false));
  for (const RunReport& run : runs) html += run_section(run);
  return html + "</body></html>\n";
}

bool is_report(std::string_view text) { return text.starts_with(kOpening); }

}  // namespace infoflow

#include "apps/report/report.h"

#include <algorithm>
#include <sstream>
#include <utility>

#include "apps/report/figures.h"
#include "apps/text.h"
#include "ifm/methods/method.h"
#include "ifm/run/config_file.h"
#include "ifm/settings/descent.h"

namespace infoflow {
namespace {

constexpr std::string_view kStyle = R"(
svg{width:100%}svg text{font-size:11px;fill:var(--soft)}
.rule{stroke:var(--line)}.curve{fill:none;stroke:var(--c);stroke-width:2.2;stroke-linejoin:round;stroke-linecap:round}
.c0{--c:#2a7de1}.c1{--c:#e8772e}.c2{--c:#2ca36b}.c3{--c:#c94f9b}.c4{--c:#8a6be0}.c5{--c:#b59a16}.c6{--c:#1fa9ba}.c7{--c:#8b8f98}
.legend{list-style:none;margin:0;padding:0;display:flex;flex-wrap:wrap;gap:0 16px;font-size:.9em;overflow-wrap:anywhere}
.legend i{display:inline-block;width:14px;height:4px;margin:0 6px 3px 0;border-radius:2px;background:var(--c)}
.results .weights{text-align:left;white-space:nowrap}
.grid{table-layout:fixed;text-align:center;font-size:12px}.grid td{padding:5px 0}.grid th{color:var(--soft)}
.strip{display:grid;grid-template-columns:repeat(10,minmax(0,1fr));gap:3px;text-align:center;font-size:clamp(10px,2vw,14px);overflow-wrap:anywhere}
.strip img{width:100%;display:block;image-rendering:pixelated;border-radius:3px}
.row{margin:6px 0 2px;font-size:.85em}.unfinished{color:var(--bad)}
)";

constexpr std::size_t kMostGroups = 40;

std::string capitalized(std::string text) {
  text[0] = static_cast<char>(std::toupper(text[0]));
  return text;
}

// Of all the runs, in the order in which they first come.
Names figure_names(const std::vector<const RunReport*>& runs) {
  Names names;
  for (const RunReport* run : runs) {
    if (run->result.weights.empty()) continue;
    for (const Figure& figure : run->result.weights[0].test.figures) {
      if (std::ranges::count(names, figure.name) == 0) names.push_back(figure.name);
    }
  }
  return names;
}

std::string result_rows(const RunReport& run, const Names& figures) {
  std::string name =
      fmt::format(R"(<td class="name" rowspan="{}"><b>{}</b><br><small>{}{}{}</small></td>)", run.result.weights.size(),
                  escaped(run.name), escaped(run.settings[kMethod]), run.result.synthetic ? ", synthetic" : "",
                  run.is_finished ? "" : R"(, <b class="unfinished">unfinished</b>)");
  std::string rows;
  for (const auto& [weights, step, test] : run.result.weights) {
    rows += fmt::format(R"(<tr>{}<td class="weights">{}{}</td>)", name, escaped(weights),
                        weights.starts_with("best-") ? "*" : "");
    name.clear();
    for (const std::string& figure : figures) {
      const bool is_given = std::ranges::count(test.figures, figure, &Figure::name) > 0;
      rows += fmt::format("<td>{}</td>", percent(is_given ? test[figure] : NAN));
    }
    rows += "</tr>";
  }
  return rows;
}

// Of the runs on one source of data.
std::string summary(const std::vector<RunReport>& all, const SourceEntry& source) {
  std::vector<const RunReport*> runs;
  for (const RunReport& run : all) {
    if (&source_of(run.settings) == &source) runs.push_back(&run);
  }
  const Names figures = figure_names(runs);
  if (figures.empty()) return "";
  std::string header;
  for (const std::string& figure : figures) header += fmt::format("<th>{}</th>", escaped(figure));
  std::string rows;
  std::map<std::string, std::vector<Curve>> validation;  // by figure
  for (const RunReport* run : runs) {
    rows += result_rows(*run, figures);
    for (const Curve& curve : run->metrics.validation) {
      if (descends(run->settings)) validation[curve.name].push_back({.name = run->name, .points = curve.points});
    }
  }
  std::string charts;
  for (const auto& [figure, curves] : validation) {
    const char* noun = figure == "accuracy" ? "" : " accuracy";
    if (curves.size() > 1)
      charts += line_chart(capitalized(figure) + noun + " in validation", curves, Chart::accuracy_by_step);
  }
  const bool any_selected = rows.find("*</td>") != std::string::npos;
  return fmt::format(
      R"(<section><h2>Test accuracy</h2><p>{}</p><figure><table class="results"><tr><th class="name">run</th><th class="weights">weights</th>{}</tr>{}</table></figure>)"
      R"({}<div class="columns">{}</div></section>)",
      source.figures_help, header, rows,
      any_selected ? fmt::format("<p>* Selected with {}.</p>", source.validation_labels) : "", charts);
}

std::string strip(const std::string& label, const std::string& cells) {
  return fmt::format(R"(<p class="row">{}</p><div class="strip">{}</div>)", label, cells);
}

std::string example_cells(const RunReport& run, const std::vector<Specimen>& examples, bool with_guess) {
  const Schema& schema = run.schema;
  std::string cells;
  for (const auto& [image, label, cue, guess] : examples) {
    std::string description = fmt::format("{} {}", schema.label.name, schema.label.values[label]);
    for (std::size_t index = 0; index < schema.attributes.size(); ++index) {
      const Attribute& attribute = schema.attributes[index];
      const int value = schema.value_in(cue, index);
      description += fmt::format(", {} {}", attribute.name, value == kUnknown ? "unknown" : attribute.values[value]);
    }
    const char* mark = guess == label ? "✓" : run.can_name_shortcut && guess == schema.value_in(cue, 0) ? "S" : "✗";
    const std::string caption =
        with_guess ? fmt::format(R"(<span class="{}">{} {}</span>)", guess == label ? "right" : "wrong",
                                 escaped(schema.label.values[guess]), mark)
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

std::string pictures(const RunReport& run) {
  if (!run.why_no_pictures.empty()) return fmt::format("<p>There are no pictures, since {}.</p>", run.why_no_pictures);
  const Inspection& inspection = run.inspection;
  std::string html =
      "<h3>What the last weights see</h3>" + strip("Training images", example_cells(run, inspection.training, false)) +
      strip(run.can_name_shortcut ? "Test images, with the guess: ✓ the label, S the shortcut's class, ✗ neither"
                                  : "Test images, with the guess",
            example_cells(run, inspection.test, true));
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
  if (run.result.weights.empty()) return "";
  const Scores& last = run.result.weights[0].test;
  if (!last.groups.empty()) {
    return fmt::format("<figure><h3>Accuracy in each group</h3>{}<p>{} of {} groups, the worst first.</p></figure>",
                       html_table(group_table(run.result, kMostGroups)), std::min(kMostGroups, last.groups.size()),
                       last.groups.size());
  }
  if (last.grid.empty() || last.grid[0].size() < 2) return "";
  return fmt::format(
      "<figure><h3>Digit accuracy on each texture</h3>{}<p>The last weights, in %. Rows are digits, and columns are "
      "textures. The diagonal has the shortcuts of training.</p></figure>",
      accuracy_grid(last.grid));
}

std::string probe_charts(const ProbeResult& probe) {
  std::string html;
  for (const auto& [name, layers] : probe.attributes) {
    html += line_chart(fmt::format("The {}, read from each layer ({}, step {})", name, probe.weights, probe.step),
                       layers, Chart::accuracy_by_labels);
  }
  return html;
}

std::string training_charts(Metrics metrics) {
  if (metrics.terms.empty()) return "";
  std::vector<Curve>& accuracies = metrics.validation;
  for (Curve& curve : accuracies) curve.unit = "in validation";
  std::ranges::copy(metrics.terms[TermKind::accuracy], std::back_inserter(accuracies));
  if (!metrics.validation_loss.points.empty()) metrics.terms[TermKind::loss].push_back(metrics.validation_loss);
  std::string html = line_chart("Accuracy", accuracies, Chart::accuracy_by_step);
  for (const auto& [kind, title] :
       {std::pair(TermKind::loss, "Loss"), {TermKind::flow, "Information flow"}, {TermKind::rate, "Learning rate"}}) {
    if (!metrics.terms[kind].empty()) html += line_chart(title, metrics.terms[kind], Chart::values_by_step);
  }
  return html;
}

std::string introduction(const RunReport& run) {
  const RunResult& result = run.result;
  std::string html = fmt::format("<p>{} with {}{}.", escaped(run.settings[kModel]), escaped(run.settings[kMethod]),
                                 result.data.empty() ? "" : " on " + escaped(result.data));
  if (run.is_finished) {
    html +=
        fmt::format(" {} in {:.1f} s on {}.</p>", result.steps > 0 ? fmt::format("{} steps", result.steps) : "Fitted",
                    result.seconds, escaped(result.machine));
  } else {
    html += fmt::format(R"(</p><p class="unfinished"><b>This run is not finished.</b>{}</p>)",
                        result.steps > 0
                            ? fmt::format(" These figures are of step {} of {}.", result.steps, steps_of(run.settings))
                            : "");
  }
  for (const std::string& note : result.weights.empty() ? Names{} : result_notes(result)) {
    html += fmt::format("<p>{}</p>", escaped(note));
  }
  if (run.has_repaired_weights) html += "<p>The run also has repaired weights, which are not shown here.</p>";
  return html;
}

std::string run_section(const RunReport& run) {
  std::string settings;
  std::istringstream lines(settings_text(run.settings));
  for (std::string line; std::getline(lines, line);) settings += escaped(line) + '\n';
  return fmt::format(
      R"(<section><h2>{}</h2>{}{}<div class="columns">{}{}{}</div><details><summary>Settings</summary><pre>{}</pre></details></section>)",
      escaped(run.name), introduction(run), pictures(run), groups_figure(run),
      run.probe ? probe_charts(*run.probe) : "", training_charts(run.metrics), settings);
}

}  // namespace

void write_report(const Path& path, const std::vector<RunReport>& runs) {
  Page page{.title = "InfoFlow report", .style = kStyle};
  for (const SourceEntry* source : all_sources()) page.html += summary(runs, *source);
  for (const RunReport& run : runs) page.html += run_section(run);
  write_page(path, page);
}

}  // namespace infoflow

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "apps/report/line_chart.h"
#include "apps/report/sections.h"
#include "ifm/data/files/names.h"
#include "ifm/methods/method.h"
#include "ifm/settings/descent.h"
#include "ifm/settings/machine.h"

namespace infoflow {
namespace {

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
                  run.is_finished ? "" : R"(, <b class="wrong">unfinished</b>)");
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

// What the table's rows and columns mean, beyond what the source of data says.
std::string glossary(const std::vector<const RunReport*>& runs, const Names& figures) {
  std::set<std::string> sentences;
  for (const RunReport* run : runs) {
    for (const HeadInfo& head : method_of(run->settings).heads) {
      if (head.reads == HeadInfo::Reads::label)
        sentences.insert(fmt::format("The <b>{} head</b> {}.", head.name, head.help));
    }
  }
  for (const auto& [figure, meaning] :
       {std::pair("mean-group", "counts every group alike"), {"train-weighted", "mixes the groups as training did"}}) {
    if (std::ranges::count(figures, figure) > 0)
      sentences.insert(fmt::format("<b>{}</b> {}.", capitalized(figure), meaning));
  }
  return fmt::format("{}", fmt::join(sentences, " "));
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
      R"(<section><h2>Test accuracy</h2><p>{} {}</p><figure><table class="results"><tr><th class="name">run</th><th class="weights">weights</th>{}</tr>{}</table></figure>)"
      R"({}<div class="columns">{}</div></section>)",
      source.figures_help, glossary(runs, figures), header, rows,
      any_selected ? fmt::format("<p>* Selected with {}.</p>", source.validation_labels) : "", charts);
}

// A dash where the setting has no effect on the run.
std::string value_text(const RunReport& run, const std::string& setting) {
  const auto entry = run.settings.entries.find(setting);
  if (entry == run.settings.entries.end()) return "–";
  return entry->second.text.empty() ? "(empty)" : entry->second.text;
}

std::string differences(const std::vector<RunReport>& runs) {
  if (runs.size() < 2) return "";
  std::map<std::string, int> users;  // of each setting
  Table table{.rows = {{"setting"}}, .text_columns = 1 + static_cast<int>(runs.size())};
  for (const RunReport& run : runs) {
    table.rows[0].push_back(run.name);
    for (const auto& entry : run.settings.entries) ++users[entry.first];
  }
  users.erase(kCache.name);
  Table of_some = table;
  for (const auto& [setting, count] : users) {
    Names row{setting};
    for (const RunReport& run : runs) row.push_back(value_text(run, setting));
    if (std::set(row.begin() + 1, row.end()).size() == 1) continue;
    (count == std::ssize(runs) ? table : of_some).rows.push_back(row);
  }
  const int partial = static_cast<int>(of_some.rows.size()) - 1;
  const auto scrolling = [](const Table& rows) {
    return fmt::format(R"(<figure class="wide">{}</figure>)", html_table(rows));
  };
  std::string html =
      table.rows.size() > 1 ? scrolling(table) : paragraph("The settings that they all have are the same.");
  if (partial > 0) html += folded(counted(partial, "setting") + " that only some of them have", scrolling(of_some));
  return section("How the runs differ", html);
}

}  // namespace

std::string comparison(const std::vector<RunReport>& runs) {
  std::string html;
  for (const SourceEntry* source : all_sources()) html += summary(runs, *source);
  return html + differences(runs);
}

}  // namespace infoflow

#include <algorithm>
#include <cmath>

#include "apps/report/sections.h"

namespace infoflow {
namespace {

constexpr std::size_t kOpenRows = 10;
constexpr std::size_t kMostRows = 200;
constexpr std::size_t kMostComparedGroups = 40;
constexpr const char* kIntervalHelp =
    "The pale band is the 95% interval, where the accuracy on more such images would probably lie.";

struct Row {
  std::string name;
  Proportion right;
};

std::string bars(std::string_view noun, std::span<const Row> rows) {
  std::string html =
      fmt::format(R"(<table class="results bars"><tr><th class="name">{}<th>images<th>right<th>interval<th>)", noun);
  for (const auto& [name, right] : rows) {
    const auto [low, high] = right.interval();
    html += fmt::format(R"(<tr><td class="name">{0}<td>{1}<td>{2}<td>{3:.1f}–{4:.1f}<td><div class="bar">)"
                        R"(<i style="left:{3:.1f}%;width:{5:.1f}%"></i><b style="left:{2}"></b></div>)",
                        breakable(name), right.trials, short_percent(right.value()), 100 * low, 100 * high,
                        100 * (high - low));
  }
  return html + "</table>";
}

std::string worst_first(std::string_view noun, std::vector<Row> rows) {
  std::ranges::stable_sort(rows, {}, [](const Row& row) { return row.right.value(); });
  const std::span<const Row> shown = std::span(rows).first(std::min(rows.size(), kMostRows));
  std::string html = bars(noun, shown.first(std::min(shown.size(), kOpenRows)));
  if (shown.size() <= kOpenRows) return html;
  const std::size_t more = shown.size() - kOpenRows;
  const std::string summary = shown.size() == rows.size() ? fmt::format("The other {}", more)
                                                          : fmt::format("The next {}, of {} in all", more, rows.size());
  return html + folded(summary, bars(noun, shown.subspan(kOpenRows)));
}

std::vector<Row> group_rows(const Schema& schema, const std::vector<GroupScore>& groups) {
  std::vector<Row> rows;
  for (const GroupScore& group : groups) {
    std::string name = class_name(schema, group.label);
    for (const auto& [attribute, value] : group.attributes) name += fmt::format(", {} {}", attribute, value);
    rows.push_back({.name = name, .right = Proportion::near(group.accuracy, group.images)});
  }
  return rows;
}

bool has_attributes(const Scores& scores) { return !scores.groups.empty() && !scores.groups[0].attributes.empty(); }

std::string by_class(const RunReport& run, const Scores& scores) {
  std::vector<Row> rows;
  if (run.diagnosis) {
    for (int label = 0; label < run.schema.classes(); ++label) {
      const Proportion& right = run.diagnosis->by_class[label];
      if (right.trials > 0)
        rows.push_back({.name = class_name(run.schema, run.schema.label.values[label]), .right = right});
    }
  } else if (!has_attributes(scores)) {
    rows = group_rows(run.schema, scores.groups);
  }
  if (rows.empty()) return "";
  return titled_figure("Accuracy in each class",
                       paragraph(fmt::format("The worst comes first. {}", kIntervalHelp)) + worst_first("class", rows));
}

std::string by_group(const RunReport& run, const Scores& scores) {
  if (!has_attributes(scores)) return "";
  std::string html = paragraph(
                         "A group is a class with its attributes. A model that leans on an attribute fails in the "
                         "groups that were rare in training.") +
                     worst_first("group", group_rows(run.schema, scores.groups));
  if (run.result.weights.size() > 1) {
    html += folded("With the run's other weights", html_table(group_table(run.result, kMostComparedGroups)));
  }
  return titled_figure("Accuracy in each group", html);
}

std::string grid_cell(const RunReport& run, const std::pair<int, int>& group, double accuracy) {
  if (std::isnan(accuracy)) return "<td>";
  std::string interval;
  if (run.diagnosis && run.diagnosis->by_group.contains(group)) {
    const Proportion& right = run.diagnosis->by_group.at(group);
    interval = fmt::format(R"( title="{} of {}: {}")", right.hits, right.trials, interval_text(right.interval()));
  }
  return fmt::format("<td{} {}>{:.0f}", interval, shade(accuracy, Tint::right), 100 * accuracy);
}

std::string by_texture(const RunReport& run, const std::vector<std::vector<double>>& grid) {
  if (grid.empty() || grid[0].size() < 2) return "";
  std::string html = paragraph(
      fmt::format("In %. Rows are digits, and columns are textures. The diagonal has the shortcuts of training.{}",
                  run.diagnosis ? " Point at a cell for its interval." : ""));
  html += R"(<table class="grid"><tr><th>)";
  for (std::size_t texture = 0; texture < grid[0].size(); ++texture) html += fmt::format("<th>{}", texture);
  for (int digit = 0; digit < std::ssize(grid); ++digit) {
    html += fmt::format("<tr><th>{}", digit);
    for (int texture = 0; texture < std::ssize(grid[digit]); ++texture) {
      html += grid_cell(run, {digit, texture}, grid[digit][texture]);
    }
  }
  return titled_figure("Digit accuracy on each texture", html + "</table>");
}

}  // namespace

std::string accuracy_figures(const RunReport& run) {
  if (run.result.weights.empty()) return "";
  const Scores& scores = run.result.named(run.weights).test;
  return by_class(run, scores) + by_group(run, scores) + by_texture(run, scores.grid);
}

}  // namespace infoflow

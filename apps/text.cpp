#include "apps/text.h"

#include <fmt/ranges.h>
#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace infoflow {
namespace {

// In characters, not bytes.
std::size_t width_of(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

// With those that break a line, or turn the text's direction.
bool is_control(utf8proc_int32_t letter) {
  const utf8proc_category_t category = utf8proc_category(letter);
  return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP ||
         (letter >= 0x202a && letter <= 0x202e) || (letter >= 0x2066 && letter <= 0x2069);
}

std::string rate_text(double amount, double seconds, double ceiling) {
  if (amount == 0) return "";
  const std::string rate = fmt::format("{:.1f}", amount / seconds / 1e9);
  return ceiling > 0 ? fmt::format("{} ({:3.0f}%)", rate, 100 * amount / seconds / ceiling) : rate;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    utf8proc_int32_t letter = 0;
    const utf8proc_ssize_t length =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &letter);
    const std::string_view bytes = text.substr(0, std::max<utf8proc_ssize_t>(length, 1));
    safe += length > 0 && !is_control(letter) ? bytes : "?";
    text.remove_prefix(bytes.size());
  }
  return safe;
}

std::string percent(double fraction) { return std::isnan(fraction) ? "-" : fmt::format("{:.2f}%", 100 * fraction); }

std::string clock_time(double seconds) {
  const long whole = std::lround(seconds);
  return whole >= 3600 ? fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60)
                       : fmt::format("{}:{:02}", whole / 60, whole % 60);
}

std::string Table::plain() const {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(printable(row[column])));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    for (int column = 0; column < std::ssize(row); ++column) {
      const std::string cell = printable(row[column]);
      const std::string gap(widths[column] - width_of(cell), ' ');
      text += fmt::format("{}{}  ", column < text_columns ? cell : gap, column < text_columns ? gap : cell);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string Table::markdown() const {
  std::string text;
  for (const auto& row : rows) {
    text += fmt::format("| {} |\n", fmt::join(row, " | "));
    if (&row != &rows.front()) continue;
    for (int column = 0; column < std::ssize(row); ++column) text += column < text_columns ? "|---" : "|---:";
    text += "|\n";
  }
  return text;
}

Table group_table(const RunResult& result, std::size_t most) {
  const std::vector<GroupScore>& groups = result.weights[0].test.groups;
  Table table{.rows = {{"label"}}, .text_columns = 1 + static_cast<int>(groups[0].attributes.size())};
  for (const auto& attribute : groups[0].attributes) table.rows[0].push_back(attribute.first);
  table.rows[0].emplace_back("images");
  for (const WeightsResult& weights : result.weights) table.rows[0].push_back(weights.name);
  std::vector<std::size_t> order(groups.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return groups[index].accuracy; });
  for (const std::size_t index : std::span(order).first(std::min(most, order.size()))) {
    std::vector<std::string>& row = table.rows.emplace_back(1, groups[index].label);
    for (const auto& attribute : groups[index].attributes) row.push_back(attribute.second);
    row.push_back(std::to_string(groups[index].images));
    for (const WeightsResult& weights : result.weights) row.push_back(percent(weights.test.groups.at(index).accuracy));
  }
  return table;
}

std::vector<std::string> result_notes(const RunResult& result) {
  constexpr std::size_t kMostNamed = 20;
  std::vector<std::string> notes;
  const Scores& first = result.weights[0].test;
  if (const std::span absent = first.absent_classes; !absent.empty()) {
    notes.push_back(fmt::format("The figures leave out {} with no test image: {}{}.",
                                absent.size() == 1 ? "a class" : fmt::format("{} classes", absent.size()),
                                fmt::join(absent.first(std::min(kMostNamed, absent.size())), ", "),
                                absent.size() > kMostNamed ? " and more" : ""));
  }
  if (result.seen_left_out > 0) {
    notes.push_back(
        fmt::format("{} images were left out, because the run trained or validated on them.", result.seen_left_out));
  }
  if (first.ungrouped > 0) {
    notes.push_back(
        fmt::format("{} images with an unknown attribute count in the accuracy, but in no group.", first.ungrouped));
  }
  return notes;
}

std::string result_text(const RunResult& result) {
  constexpr std::size_t kMostGroups = 20;
  const Scores& first = result.weights[0].test;
  Table table{.rows = {{"weights", "step"}}};
  for (const Figure& figure : first.figures) table.rows[0].push_back(figure.name);
  for (const auto& [name, step, test] : result.weights) {
    table.rows.push_back({name, std::to_string(step)});
    for (const Figure& figure : test.figures) table.rows.back().push_back(percent(figure.value));
  }
  std::string text = fmt::format("Test accuracy on {}:\n{}", printable(result.data), table.plain());
  for (const std::string& note : result_notes(result)) text += printable(note) + '\n';
  const bool any_selected =
      std::ranges::any_of(result.weights, [](const WeightsResult& each) { return each.name.starts_with("best-"); });
  if (first.groups.empty()) {
    return text + (any_selected ? "The best-* weights were selected with shifted validation labels.\n" : "");
  }
  const std::string shown =
      first.groups.size() > kMostGroups
          ? fmt::format("The worst {} of {} groups (the JSON has all)", kMostGroups, first.groups.size())
          : "Each group, the worst first";
  return fmt::format("{}\n{}:\n{}", text, shown, group_table(result, kMostGroups).plain());
}

Table launch_table(const std::vector<LaunchTime>& times, const Ceilings& ceilings) {
  Table table{.rows = {{"name", "microseconds", "GFLOP/s", "GB/s"}}};
  for (const auto& [name, seconds, flops, bytes] : times) {
    table.rows.push_back({name, fmt::format("{:.1f}", seconds * 1e6), rate_text(flops, seconds, ceilings.flops),
                          rate_text(bytes, seconds, ceilings.bytes)});
  }
  return table;
}

}  // namespace infoflow

#include "apps/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace infoflow {
namespace {

// In characters, not bytes.
std::size_t width_of(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string rate_text(double amount, double seconds, double ceiling) {
  if (amount == 0) return "";
  const std::string rate = fmt::format("{:.1f}", amount / seconds / 1e9);
  return ceiling > 0 ? fmt::format("{} ({:3.0f}%)", rate, 100 * amount / seconds / ceiling) : rate;
}

}  // namespace

std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, '?');
  return text;
}

std::string percent(double fraction) { return fmt::format("{:.2f}%", 100 * fraction); }

std::string clock_time(double seconds) {
  const long whole = std::lround(seconds);
  return whole >= 3600 ? fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60)
                       : fmt::format("{}:{:02}", whole / 60, whole % 60);
}

std::string Table::plain() const {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(row[column]));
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

std::string result_text(const RunResult& result) {
  Table table{{{"weights", "step", "digit", "texture", "aligned"}}};
  for (const auto& [name, step, test] : result.weights) {
    table.rows.push_back(
        {name, std::to_string(step), percent(test.digit), percent(test.texture), percent(test.aligned)});
  }
  return fmt::format("Test accuracy on {}:\n{}The best-* weights were selected with shifted validation labels.\n",
                     printable(result.data), table.plain());
}

Table launch_table(const std::vector<LaunchTime>& times, const Ceilings& ceilings) {
  Table table{{{"name", "microseconds", "GFLOP/s", "GB/s"}}};
  for (const auto& [name, seconds, flops, bytes] : times) {
    table.rows.push_back({name, fmt::format("{:.1f}", seconds * 1e6), rate_text(flops, seconds, ceilings.flops),
                          rate_text(bytes, seconds, ceilings.bytes)});
  }
  return table;
}

}  // namespace infoflow

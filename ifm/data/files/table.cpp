#include "ifm/data/files/table.h"

#include <csv.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <utility>

#include "engine/error.h"
#include "ifm/data/files/names.h"

namespace infoflow {
namespace {

constexpr std::size_t kHeaderSearchBytes = 1 << 20;
constexpr std::uintmax_t kLargestManifest = 2'000'000'000;
constexpr std::size_t kMostKeys = 1000;

std::string trimmed(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  while (text.starts_with(kNoBreakSpace) || text.starts_with(' ')) text.remove_prefix(text[0] == ' ' ? 1 : 2);
  while (text.ends_with(kNoBreakSpace) || text.ends_with(' ')) text.remove_suffix(text.back() == ' ' ? 1 : 2);
  return std::string(text);
}

// The rows that are not blank.
struct Sheet {
  std::vector<RowTable::Row> rows;
  int next_number = 1;
  bool complete;

  Sheet(std::string_view text, char delimiter) {
    csv_parser parser{};
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    const std::shared_ptr<csv_parser> cleanup(&parser, csv_free);
    csv_set_delim(&parser, delimiter);
    csv_set_blk_size(&parser, 1 << 16);
    const auto on_cell = [](void* data, std::size_t size, void* sheet) {
      static_cast<Sheet*>(sheet)->open_.push_back(trimmed({static_cast<const char*>(data), size}));
    };
    const auto on_end = [](int ending, void* sheet) { static_cast<Sheet*>(sheet)->end_row(ending); };
    complete = csv_parse(&parser, text.data(), text.size(), on_cell, on_end, this) == text.size() &&
               csv_fini(&parser, on_cell, on_end, this) == 0;
  }

 private:
  void end_row(int ending) {
    if (std::exchange(last_ending_, ending) == '\r' && ending == '\n' && open_.empty()) return;
    while (!open_.empty() && open_.back().empty()) open_.pop_back();
    if (!open_.empty()) rows.push_back({.number = next_number, .cells = std::exchange(open_, {})});
    ++next_number;
  }

  std::vector<std::string> open_;
  int last_ending_ = 0;
};

// The first row of several cells. Titles may stand above it.
const RowTable::Row* header_of(const Sheet& sheet) {
  const auto found = std::ranges::find_if(sheet.rows, [](const auto& row) { return row.cells.size() > 1; });
  return found == sheet.rows.end() ? nullptr : &*found;
}

// The one that splits the most rows like their header.
char delimiter_of(std::string_view text) {
  return std::ranges::max({',', ';', '\t'}, {}, [&](char delimiter) {
    const Sheet sheet(text.substr(0, kHeaderSearchBytes), delimiter);
    const auto* header = header_of(sheet);
    const auto fits = [&](const auto& row) { return row.cells.size() > 1 && row.cells.size() <= header->cells.size(); };
    return header == nullptr ? 0 : std::ranges::count_if(sheet.rows, fits);
  });
}

int column_for(RowTable& table, const std::string& name) {
  if (const auto found = table.find(name)) return *found;
  table.header.push_back(name);
  return static_cast<int>(table.header.size()) - 1;
}

void set_cell(RowTable::Row& row, std::size_t column, std::string text) {
  row.cells.resize(std::max(row.cells.size(), column + 1));
  row.cells[column] = std::move(text);
}

}  // namespace

const std::string& RowTable::cell(const Row& row, int column) const {
  static const std::string empty;
  return column < std::ssize(row.cells) ? row.cells[column] : empty;
}

std::string RowTable::where(const Row& row) const {
  return fmt::format("row {} of {}", row.number, files[row.file].name);
}

std::optional<int> RowTable::find(const std::string& column) const {
  const auto plain = [](const std::string& text) { return lower_case(composed(text)); };
  const auto found = std::ranges::find(header, plain(column), plain);
  return found == header.end() ? std::nullopt : std::optional<int>(found - header.begin());
}

void RowTable::append(const RowTable& other, const Path& folder, std::optional<Part> part) {
  std::vector<int> columns;
  columns.reserve(other.header.size());
  for (const std::string& column : other.header) columns.push_back(column_for(*this, column));
  for (const Row& row : other.rows) {
    Row& copy = rows.emplace_back(Row{.number = row.number, .file = static_cast<int>(files.size())});
    for (std::size_t index = 0; index < row.cells.size(); ++index) set_cell(copy, columns[index], row.cells[index]);
  }
  files.push_back({.name = other.name(), .folder = folder, .part = part});
}

RowTable parse_csv(std::string_view text, const std::string& name) {
  require(text.find('\0') == std::string_view::npos, "{} is not a CSV file in UTF-8: save it as CSV UTF-8", name);
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  Sheet sheet(text, delimiter_of(text));
  require(sheet.complete, "row {} of {} has a stray or unclosed quote", sheet.next_number, name);
  const RowTable::Row* header = header_of(sheet);
  require(header != nullptr, "{} needs a header, with columns for the path and the label", name);
  RowTable table{.files = {{.name = name}}, .header = header->cells};
  table.rows.assign(std::make_move_iterator(sheet.rows.begin() + (header - sheet.rows.data()) + 1),
                    std::make_move_iterator(sheet.rows.end()));
  for (const RowTable::Row& row : table.rows) {
    require(row.cells.size() <= table.header.size(), "row {} of {} has {} cells, and the header has {}", row.number,
            name, row.cells.size(), table.header.size());
  }
  return table;
}

RowTable parse_json_lines(std::string_view text, const std::string& name) {
  RowTable table{.files = {{.name = name}}};
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
    if (line.find_first_not_of(" \t") == std::string_view::npos) continue;
    const nlohmann::json object = nlohmann::json::parse(line, nullptr, false);
    require(object.is_object(), "row {} of {} is not a JSON object in UTF-8", number, name);
    RowTable::Row& row = table.rows.emplace_back(RowTable::Row{.number = number});
    for (const auto& [key, value] : object.items()) {
      const int column = column_for(table, trimmed(key));
      require(table.header.size() <= kMostKeys, "{} has more than {} keys", name, kMostKeys);
      if (value.is_null() || value.is_structured()) continue;
      set_cell(row, column, value.is_string() ? trimmed(value.get<std::string>()) : value.dump());
    }
  }
  return table;
}

RowTable read_table(const Path& path) {
  require(std::filesystem::file_size(path) <= kLargestManifest, "{} is larger than {} bytes, the limit for a manifest",
          path.string(), kLargestManifest);
  return (lower_case(path.extension()) == ".jsonl" ? parse_json_lines : parse_csv)(read_file(path), path.string());
}

std::optional<long long> whole_number(std::string_view text) {
  if (text.ends_with(".0")) text.remove_suffix(2);
  long long value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace infoflow

// A CSV file with a row for each image.
#include <csv.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "ifm/data/files/folders.h"
#include "ifm/data/listing.h"

namespace infoflow {
namespace {

using Row = std::vector<std::string>;
using Names = std::vector<std::string>;

constexpr std::size_t kHeaderSearchBytes = 1 << 20;
constexpr std::int64_t kMostGroups = 1'000'000;

std::string trimmed(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  while (text.starts_with(kNoBreakSpace) || text.starts_with(' ')) text.remove_prefix(text[0] == ' ' ? 1 : 2);
  while (text.ends_with(kNoBreakSpace) || text.ends_with(' ')) text.remove_suffix(text.back() == ' ' ? 1 : 2);
  return std::string(text);
}

// The rows that are not blank, without their empty last cells, each with its number as a spreadsheet shows it.
struct Sheet {
  std::vector<std::pair<int, Row>> rows;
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
    if (!open_.empty()) rows.emplace_back(next_number, std::exchange(open_, {}));
    ++next_number;
  }

  Row open_;
  int last_ending_ = 0;
};

// The first row of several cells. Titles may stand above it.
const std::pair<int, Row>* header_of(const Sheet& sheet) {
  const auto found = std::ranges::find_if(sheet.rows, [](const auto& row) { return row.second.size() > 1; });
  return found == sheet.rows.end() ? nullptr : &*found;
}

// The one that splits the most rows like their header.
char delimiter_of(std::string_view text) {
  return std::ranges::max({',', ';', '\t'}, {}, [&](char delimiter) {
    const Sheet sheet(text.substr(0, kHeaderSearchBytes), delimiter);
    const auto* header = header_of(sheet);
    const auto fits = [&](const auto& row) {
      return row.second.size() > 1 && row.second.size() <= header->second.size();
    };
    return header == nullptr ? 0 : std::ranges::count_if(sheet.rows, fits);
  });
}

std::optional<long long> whole_number(std::string_view text) {
  if (text.ends_with(".0")) text.remove_suffix(2);
  long long value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

class Manifest {
 public:
  Manifest(std::string_view text, std::string source) : source_(std::move(source)) {
    require(text.find('\0') == std::string_view::npos, "{} is not a CSV file in UTF-8: save it as CSV UTF-8", source_);
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    Sheet sheet(text, delimiter_of(text));
    require(sheet.complete, "row {} of {} has a stray or unclosed quote", sheet.next_number, source_);
    const auto* header = header_of(sheet);
    require(header != nullptr, "{} needs a header, with columns for the path and the label", source_);
    header_ = header->second;
    rows_.assign(std::make_move_iterator(sheet.rows.begin() + (header - sheet.rows.data()) + 1),
                 std::make_move_iterator(sheet.rows.end()));
    for (const auto& [number, row] : rows_) {
      require(row.size() <= header_.size(), "row {} of {} has {} cells, and the header has {}", number, source_,
              row.size(), header_.size());
    }
  }

  std::size_t rows() const { return rows_.size(); }
  std::string where(std::size_t row) const { return fmt::format("row {} of {}", rows_[row].first, source_); }

  // The column that has the `given` name, or else one of the `usual` ones. Negative if it is optional and absent.
  int column(const char* flag, const std::string& given, const Names& usual, bool required) const {
    std::vector<int> found;
    for (int index = 0; index < std::ssize(header_); ++index) {
      const std::string name = lower_case(header_[index]);
      if (given.empty() ? std::ranges::count(usual, name) > 0 : name == lower_case(given)) found.push_back(index);
    }
    if (found.size() > 1) {
      fail("{} has the columns '{}' and '{}': name one with --{}, or rename one", source_, header_[found[0]],
           header_[found[1]], flag);
    }
    require(!found.empty() || (given.empty() && !required), "{} has no column '{}': name one of {} with --{}", source_,
            given.empty() ? usual[0] : given, fmt::join(header_, ", "), flag);
    return found.empty() ? -1 : found[0];
  }

  const std::string& cell(std::size_t row, int column) const {
    const Row& cells = rows_[row].second;
    if (column >= std::ssize(cells) || cells[column].empty()) fail("{} has no {}", where(row), header_[column]);
    return cells[column];
  }

  // The column's values, in order, and each row's place among them. Whole numbers are ordered as numbers.
  std::pair<Attribute, std::vector<int>> categories(int column) const {
    std::map<std::string, std::size_t> first_rows;
    for (std::size_t row = 0; row < rows(); ++row) first_rows.try_emplace(cell(row, column), row);
    const bool numeric =
        std::ranges::all_of(first_rows, [](const auto& each) { return whole_number(each.first).has_value(); });
    std::map<std::string, std::string> spellings;
    Attribute attribute{lower_case(header_[column])};
    for (const auto& [value, row] : first_rows) {
      const std::string meaning = numeric ? std::to_string(whole_number(value).value_or(0)) : lower_case(value);
      const auto [other, is_new] = spellings.try_emplace(meaning, value);
      require(is_new, "{} has '{}', and {} has '{}': spell them alike, or tell them apart", where(row), value,
              where(first_rows.at(other->second)), other->second);
      attribute.values.push_back(value);
    }
    if (numeric) std::ranges::sort(attribute.values, {}, whole_number);
    std::unordered_map<std::string, int> places;
    for (std::string& value : attribute.values) {
      places.emplace(value, places.size());
      if (numeric && value.ends_with(".0")) value.resize(value.size() - 2);
    }
    std::vector<int> indexes(rows());
    for (std::size_t row = 0; row < rows(); ++row) indexes[row] = places.at(cell(row, column));
    return {attribute, indexes};
  }

  Part part(std::size_t row, int column) const {
    const std::string& text = cell(row, column);
    if (const auto number = whole_number(text); number && *number >= 0 && *number <= 2) {
      return static_cast<Part>(*number);
    }
    if (const auto named = part_named(text)) return *named;
    fail("{} has the split '{}', which is none of train, val, test, 0, 1 and 2", where(row), text);
  }

 private:
  std::string source_;
  Row header_;
  std::vector<std::pair<int, Row>> rows_;
};

std::vector<int> attribute_columns(const Manifest& manifest, const Names& given, int label) {
  std::vector<int> columns;
  if (given == Names{"none"}) return columns;
  for (const std::string& name : given.empty() ? Names{""} : given) {
    const int column = manifest.column("attribute-columns", name, {"attribute", "place", "group"}, false);
    if (column >= 0 && column != label && std::ranges::count(columns, column) == 0) columns.push_back(column);
  }
  return columns;
}

}  // namespace

Listing parse_manifest(std::string_view text, const Columns& columns, const std::string& source) {
  const Manifest manifest(text, source);
  const int path =
      manifest.column("path-column", columns.path,
                      {"path", "img_filename", "filename", "file_name", "filepath", "file", "image"}, true);
  const int label = manifest.column("label-column", columns.label, {"label", "y", "class"}, true);
  const int split = manifest.column("split-column", columns.split, {"split"}, false);
  auto [classes, labels] = manifest.categories(label);
  Listing listing{.schema = {.label = {"label", std::move(classes.values)}}};
  std::unordered_map<std::string, std::size_t> rows_by_name;
  for (std::size_t row = 0; row < manifest.rows(); ++row) {
    std::string name = manifest.cell(row, path);
    std::ranges::replace(name, '\\', '/');
    name = Path(name).lexically_normal();
    // A second row could put the image in two classes, or in training and in testing.
    const auto [first, is_new] = rows_by_name.try_emplace(name, row);
    if (!is_new) fail("{} and {} both name {}", manifest.where(first->second), manifest.where(row), name);
    listing.images.push_back(
        {name, labels[row], 0, split < 0 ? std::nullopt : std::optional(manifest.part(row, split))});
  }
  for (const int column : attribute_columns(manifest, columns.attributes, label)) {
    const auto [attribute, values] = manifest.categories(column);
    require(std::int64_t{listing.schema.classes()} * listing.schema.cues() * attribute.count() <= kMostGroups,
            "with the {} values of '{}', {} has more than {} groups", attribute.count(), attribute.name, source,
            kMostGroups);
    listing.schema.attributes.push_back(attribute);
    for (std::size_t row = 0; row < manifest.rows(); ++row) {
      listing.images[row].cue = listing.images[row].cue * (attribute.count() + 1) + values[row];
    }
  }
  return listing;
}

}  // namespace infoflow

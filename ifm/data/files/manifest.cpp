// A table with a row for each image.
#include <algorithm>
#include <map>
#include <unordered_map>

#include "engine/error.h"
#include "ifm/data/files/columns.h"
#include "ifm/data/files/listing.h"
#include "ifm/data/files/names.h"

namespace infoflow {
namespace {

using Row = RowTable::Row;

// An apostrophe keeps a spreadsheet from running a cell that starts like a formula, and is no part of the name.
std::string_view without_text_mark(std::string_view cell) {
  const bool is_marked = cell.starts_with('\'') && cell.find_first_of("=@+-") == 1;
  return cell.substr(is_marked ? 1 : 0);
}

class Manifest {
 public:
  Manifest(const RowTable& table, const ImageSetRequest& request)
      : table_(table), columns_(choose_columns(table, request)), rules_(request.rules) {}

  Listing list() {
    add_rows();
    if (!columns_.split && !columns_.split_is_refused && !table_.files[0].part && rules_ >= 2) take_parts_from_paths();
    Categories classes = categories(columns_.label, false);
    for (std::size_t index = 0; index < rows_.size(); ++index) listing_.images[index].label = classes.places[index];
    listing_.schema.label = {.name = "label", .values = std::move(classes.names)};
    for (const int column : columns_.attributes) {
      Categories values = categories(column, rules_ >= 2);
      if (values.names.empty()) continue;
      listing_.add_attribute({.name = lower_case(composed(table_.header[column])), .values = std::move(values.names)},
                             values.places);
    }
    if (columns_.family) add_families(*columns_.family);
    if (columns_.split && lower_case(table_.header[*columns_.split]) != "split") {
      listing_.notes.push_back(fmt::format("The parts come from the column '{}'", table_.header[*columns_.split]));
    }
    return std::move(listing_);
  }

 private:
  const std::string& filled_cell(const Row& row, int column) const {
    const std::string& cell = table_.cell(row, column);
    if (cell.empty()) fail("{} has no {}", table_.where(row), table_.header[column]);
    return cell;
  }

  std::optional<Part> part_of(const Row& row) const {
    if (!columns_.split) return columns_.split_is_refused ? std::nullopt : table_.files[row.file].part;
    const std::string& text = filled_cell(row, *columns_.split);
    if (const auto part = part_in(text, table_.header[*columns_.split])) return part;
    fail("{} has the split '{}', which is none of train, val, test, 0, 1 and 2", table_.where(row), text);
  }

  void add_rows() {
    std::unordered_map<std::string, const Row*> rows_by_name;
    for (const Row& row : table_.rows) {
      std::string name = filled_cell(row, columns_.path);
      std::ranges::replace(name, '\\', '/');
      name = (table_.files[row.file].folder / name).lexically_normal();
      // A second row could put the image in two classes, or in training and in testing.
      const auto [first, is_new] = rows_by_name.try_emplace(name, &row);
      if (!is_new) fail("{} and {} both name {}", table_.where(*first->second), table_.where(row), name);
      const std::optional<Part> part = part_of(row);
      if (part == Part::test && table_.cell(row, columns_.label).empty()) {
        listing_.left_out.push_back({.name = name, .reason = kUnlabelled});
        continue;
      }
      listing_.images.push_back({.name = name, .part = part});
      rows_.push_back(&row);
    }
  }

  // As in train/1.jpg and test/2.jpg, if every path is of that kind.
  void take_parts_from_paths() {
    std::vector<Part> parts;
    for (const ListedImage& image : listing_.images) {
      std::optional<Part> innermost;
      for (const Path& folder : Path(image.name).parent_path()) {
        if (const auto part = part_mentioned(folder.native())) innermost = part;
      }
      if (!innermost) return;
      parts.push_back(*innermost);
    }
    const auto training = std::ranges::count(parts, Part::train);
    if (training == 0 || training == std::ssize(parts)) return;
    for (std::size_t index = 0; index < parts.size(); ++index) listing_.images[index].part = parts[index];
    listing_.notes.emplace_back(
        "The parts come from the folders in the paths. To split anew, give --split-column none");
  }

  std::string value_of(const Row& row, int column, bool may_be_missing) const {
    if (may_be_missing && is_missing(table_.cell(row, column))) return "";
    return rules_ >= 2 ? composed(without_text_mark(filled_cell(row, column))) : filled_cell(row, column);
  }

  // Whole numbers are ordered as numbers.
  Categories categories(int column, bool may_be_missing) const {
    std::map<std::string, const Row*> first_rows;
    for (const Row* row : rows_) first_rows.try_emplace(value_of(*row, column, may_be_missing), row);
    first_rows.erase("");
    const bool numeric =
        std::ranges::all_of(first_rows, [](const auto& each) { return whole_number(each.first).has_value(); });
    std::map<std::string, std::string> spellings;
    Categories result;
    for (const auto& [value, row] : first_rows) {
      const std::string meaning = numeric       ? std::to_string(whole_number(value).value_or(0))
                                  : rules_ >= 2 ? folded(value)
                                                : lower_case(value);
      const auto [other, is_new] = spellings.try_emplace(meaning, value);
      require(is_new, "{} has '{}', and {} has '{}': spell them alike, or tell them apart", table_.where(*row), value,
              table_.where(*first_rows.at(other->second)), other->second);
      result.names.push_back(value);
    }
    if (numeric) std::ranges::sort(result.names, {}, whole_number);
    std::unordered_map<std::string, int> places{{"", kUnknown}};
    for (std::string& value : result.names) {
      places.emplace(value, places.size() - 1);
      if (numeric && value.ends_with(".0")) value.resize(value.size() - 2);
    }
    for (const Row* row : rows_) result.places.push_back(places.at(value_of(*row, column, may_be_missing)));
    return result;
  }

  void add_families(int column) {
    std::unordered_map<std::string, int> numbers{{"", kUnknown}};
    for (std::size_t index = 0; index < rows_.size(); ++index) {
      const std::string value = lower_case(value_of(*rows_[index], column, true));
      listing_.images[index].family = numbers.try_emplace(value, numbers.size() - 1).first->second;
    }
    listing_.family_column = table_.header[column];
  }

  const RowTable& table_;
  Columns columns_;
  int rules_;
  Listing listing_;
  std::vector<const Row*> rows_;  // of the listing's images
};

}  // namespace

Listing list_table(const RowTable& table, const ImageSetRequest& request) {
  const std::string reason = table.name() + " gives the classes";
  refuse_idle(request.given.class_in_name, "class-in-name", reason);
  refuse_idle(request.given.class_level.has_value(), "class-level", reason);
  return Manifest(table, request).list();
}

}  // namespace infoflow

#include "ifm/data/files/columns.h"

#include <algorithm>
#include <map>
#include <set>

#include "engine/error.h"
#include "ifm/data/files/names.h"

namespace infoflow {
namespace {

using Names = std::vector<std::string>;

// The second list of each pair counts only where the first finds nothing.
const Names kPathNames{"path", "img_filename", "filename", "file_name", "filepath", "file", "image"};
const Names kOtherPathNames{"file_path", "image_path", "img_path", "image_name", "image_id", "img"};
const Names kLabelNames{"label", "y", "class"};
const Names kOtherLabelNames{"labels", "class_name", "category", "target"};
const Names kSplitWords{"split", "set", "subset", "partition"};
const Names kAttributeNames{"attribute", "place", "group", "domain"};
const Names kFamilyNames{"patient", "subject", "participant", "lesion"};  // each also with "id"
constexpr std::size_t kMostShown = 30;

std::optional<bool> truth_in(const std::string& cell) {
  static const std::map<std::string, bool> truths{{"true", true}, {"false", false}, {"yes", true}, {"no", false},
                                                  {"1", true},    {"0", false},     {"1.0", true}, {"0.0", false}};
  const auto found = truths.find(lower_case(cell));
  return found == truths.end() ? std::nullopt : std::optional(found->second);
}

class Chooser {
 public:
  Chooser(const RowTable& table, const ImageSetRequest& request) : table_(table), request_(request) {}

  Columns choose() {
    columns_.path = path();
    columns_.label = label();
    columns_.split_is_refused = declines(&DataOptions::split_column);
    if (!columns_.split_is_refused) columns_.split = split();
    const std::optional<std::vector<int>> attributes = named_attributes();
    if (!declines(&DataOptions::keep_together)) columns_.family = family(attributes.value_or(std::vector<int>()));
    for (const int column : attributes ? *attributes : usual_attributes()) {
      if (column != columns_.label && std::ranges::count(columns_.attributes, column) == 0) {
        columns_.attributes.push_back(column);
      }
    }
    return columns_;
  }

 private:
  std::vector<int> all_among(const Names& names) const {
    std::vector<int> found;
    for (int index = 0; index < std::ssize(table_.header); ++index) {
      if (std::ranges::count(names, lower_case(composed(table_.header[index]))) > 0) found.push_back(index);
    }
    return found;
  }

  std::optional<int> only(const std::vector<int>& found, const char* flag) const {
    if (found.size() > 1) {
      fail("{} has the columns '{}' and '{}': name one with --{}, or rename one", table_.name(),
           table_.header[found[0]], table_.header[found[1]], flag);
    }
    return found.empty() ? std::nullopt : std::optional(found[0]);
  }

  int required(std::optional<int> column, const std::string& name, const char* flag) const {
    if (column) return *column;
    fail("{} has no column '{}': name one of {} with --{}", table_.name(), name, some_of(table_.header, kMostShown),
         flag);
  }

  int given(const std::string& name, const char* flag) const {
    return required(only(all_among({lower_case(composed(name))}), flag), name, flag);
  }

  std::optional<int> named(std::string DataOptions::*option, const char* flag) const {
    if (!(request_.given.*option).empty()) return given(request_.given.*option, flag);
    return (request_.inherited.*option).empty() ? std::nullopt : table_.find(request_.inherited.*option);
  }

  bool declines(std::string DataOptions::*option) const {
    return ((request_.given.*option).empty() ? request_.inherited : request_.given).*option == "none";
  }

  std::set<std::string> values_of(int column) const {
    std::set<std::string> values;
    for (const RowTable::Row& row : table_.rows) values.insert(table_.cell(row, column));
    return values;
  }

  int path() const {
    std::optional<int> column = named(&DataOptions::path_column, "path-column");
    if (!column) column = only(all_among(kPathNames), "path-column");
    if (!column) column = only(all_among(kOtherPathNames), "path-column");
    return required(column, "path", "path-column");
  }

  bool is_measure(int y) const {
    const std::optional<int> x = table_.find("x");
    const auto is_fraction = [](const std::string& value) {
      return value.find_first_not_of("-0123456789.,") == std::string::npos && !value.empty() && !whole_number(value);
    };
    return (x && x != columns_.path) || std::ranges::any_of(values_of(y), is_fraction);
  }

  int label() const {
    if (const auto column = named(&DataOptions::label_column, "label-column")) return *column;
    std::vector<int> found = all_among(kLabelNames);
    if (const auto y = table_.find("y"); y && request_.rules >= 2 && is_measure(*y)) {
      std::erase(found, *y);
      require(!found.empty(),
              "the column 'y' of {} may be a coordinate, and no label: name one of {} with --label-column",
              table_.name(), some_of(table_.header, kMostShown));
    }
    return required(only(found.empty() ? all_among(kOtherLabelNames) : found, "label-column"), "label", "label-column");
  }

  // Whatever its name, a column that tells training from testing must not be overlooked.
  std::optional<int> split() const {
    if (const auto column = named(&DataOptions::split_column, "split-column")) return column;
    if (table_.files[0].part) return std::nullopt;
    if (const auto column = only(all_among({"split"}), "split-column"); column || request_.rules < 2) return column;
    std::vector<int> plain;
    std::optional<int> doubtful;
    for (int column = 0; column < std::ssize(table_.header); ++column) {
      if (column == columns_.path || column == columns_.label) continue;
      const std::string& name = table_.header[column];
      const std::set<std::string> values = values_of(column);
      if (values.size() < 2 || values.size() > kMostShown) continue;
      std::set<std::optional<Part>> parts;
      for (const std::string& value : values) {
        parts.insert(whole_number(value) && !part_mentioned(name) ? std::nullopt : part_in(value, name));
      }
      const bool has_others = parts.erase(std::nullopt) > 0;
      const Names words = words_of(name);
      if (parts.size() >= 2 && !has_others) {
        plain.push_back(column);
      } else if (parts.size() >= 2 || std::ranges::find_first_of(words, kSplitWords) != words.end()) {
        doubtful = column;
      }
    }
    if (plain.empty() && doubtful) {
      fail(
          "the column '{}' of {} may tell training from testing: name it with --split-column, or give --split-column "
          "none",
          table_.header[*doubtful], table_.name());
    }
    return only(plain, "split-column");
  }

  // A "group" of a few images each is a patient or the like. One of many is a group to score.
  bool has_many_small_values(int column) const {
    constexpr std::size_t kFewestValues = 10;
    constexpr std::size_t kLargestMean = 20;
    const std::size_t values = values_of(column).size();
    return values >= kFewestValues && table_.rows.size() <= kLargestMean * values;
  }

  std::optional<int> family(const std::vector<int>& attributes) const {
    if (const auto column = named(&DataOptions::keep_together, "keep-together")) return column;
    if (request_.rules < 2) return std::nullopt;
    for (const std::string& name : kFamilyNames) {
      for (const int column : all_among({name, name + "id", name + "_id", name + " id", name + "-id"})) {
        // A bare "lesion" or "subject" may say what the picture shows.
        const bool is_plain = lower_case(table_.header[column]) != name || name == "patient";
        if (column != columns_.path && column != columns_.label && (is_plain || has_many_small_values(column))) {
          return column;
        }
      }
    }
    const std::optional<int> group = table_.find("group");
    const bool is_free = group && group != columns_.label && std::ranges::count(attributes, *group) == 0;
    return is_free && has_many_small_values(*group) ? group : std::nullopt;
  }

  std::optional<std::vector<int>> named_attributes() const {
    const bool is_given = !request_.given.attribute_columns.empty();
    const Names& names = (is_given ? request_.given : request_.inherited).attribute_columns;
    std::vector<int> columns;
    if (names == Names{"none"}) return columns;
    for (const std::string& name : names) {
      if (is_given || table_.find(name)) columns.push_back(given(name, "attribute-columns"));
    }
    return columns.empty() ? std::nullopt : std::optional(columns);
  }

  std::vector<int> usual_attributes() const {
    std::vector<int> columns = all_among(kAttributeNames);
    std::erase_if(columns, [&](int column) {
      if (request_.rules < 2) return column == table_.find("domain");
      return column == columns_.split || (column == columns_.family && column == table_.find("group"));
    });
    return columns;
  }

  const RowTable& table_;
  const ImageSetRequest& request_;
  Columns columns_;
};

}  // namespace

Columns choose_columns(const RowTable& table, const ImageSetRequest& request) {
  return Chooser(table, request).choose();
}

bool has_label_column(const RowTable& table, const ImageSetRequest& request) {
  const auto has = [&](const std::string& name) { return !name.empty() && table.find(name); };
  return has(request.given.label_column) || has(request.inherited.label_column) ||
         std::ranges::any_of(kLabelNames, has) || std::ranges::any_of(kOtherLabelNames, has);
}

std::optional<Part> part_in(const std::string& cell, const std::string& column) {
  const Names words = words_of(column);
  const bool is_question = words.size() == 1 || (!words.empty() && (words[0] == "is" || words[0] == "in"));
  const std::optional<Part> asked = is_question ? part_mentioned(column) : std::nullopt;
  if (const std::optional<bool> truth = asked ? truth_in(cell) : std::nullopt) {
    return *truth ? asked : asked == Part::train ? Part::test : Part::train;
  }
  if (const auto number = whole_number(cell); number && *number >= 0 && *number <= 2) return static_cast<Part>(*number);
  return part_mentioned(cell);
}

bool is_missing(const std::string& cell) {
  static const Names spellings{"", "na", "n/a", "#n/a", "<na>", "nan", "null"};
  return std::ranges::count(spellings, lower_case(cell)) > 0;
}

}  // namespace infoflow

// The rows of a manifest, from CSV or from JSON lines.
#pragma once

#include <optional>

#include "engine/files.h"
#include "ifm/data/schema.h"

namespace infoflow {

struct RowTable {
  struct File {
    std::string name;
    Path folder;  // where its paths start, from the listing's root
    std::optional<Part> part;
  };
  struct Row {
    int number = 0;  // as a spreadsheet shows it
    int file = 0;
    std::vector<std::string> cells;  // without the empty last ones
  };

  std::vector<File> files;
  std::vector<std::string> header;
  std::vector<Row> rows;

  const std::string& name() const { return files[0].name; }
  const std::string& cell(const Row& row, int column) const;
  // Such as "row 3 of metadata.csv".
  std::string where(const Row& row) const;
  // The first column of this name, in any case and spelling.
  std::optional<int> find(const std::string& column) const;
  // Adds the rows of a part's own manifest. Columns are matched by name.
  void append(const RowTable& other, const Path& folder, std::optional<Part> part);
};

// `name` names the text in errors.
RowTable parse_csv(std::string_view text, const std::string& name);
RowTable parse_json_lines(std::string_view text, const std::string& name);
// By its suffix.
RowTable read_table(const Path& path);

// Also in a spreadsheet's form, as "2.0".
std::optional<long long> whole_number(std::string_view text);

}  // namespace infoflow

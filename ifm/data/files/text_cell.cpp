#include "ifm/data/files/text_cell.h"

#include <csv.h>
#include <fmt/core.h>

namespace infoflow {

std::string text_cell(std::string text) {
  const bool is_number = text.find_first_not_of("0123456789.", 1) == std::string::npos && text.size() > 1;
  if (text.find_first_of("=@") == 0 || (text.find_first_of("+-") == 0 && !is_number)) text = fmt::format("'{}", text);
  std::string quoted(2 * text.size() + 2, '\0');
  quoted.resize(csv_write(quoted.data(), quoted.size(), text.data(), text.size()));
  return quoted;
}

}  // namespace infoflow

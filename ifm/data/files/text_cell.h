// Writing a name into a CSV file.
#pragma once

#include <string>

namespace infoflow {

// It is quoted. A spreadsheet would run a cell that starts like a formula, so an apostrophe marks that as text.
std::string text_cell(std::string text);

}  // namespace infoflow

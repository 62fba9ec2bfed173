// Tables and numbers for people.
#pragma once

#include <string>
#include <vector>

#include "engine/profile.h"
#include "ifm/run/result_file.h"

namespace infoflow {

// Control characters and bytes that are not UTF-8 become '?', so that a file's name cannot break a line or drive the
// terminal.
std::string printable(std::string_view text);
// A dash for NaN.
std::string percent(double fraction);
// Such as 1:05 or 2:01:05.
std::string clock_time(double seconds);

struct Table {
  std::vector<std::vector<std::string>> rows;  // the first is the header
  int text_columns = 1;                        // these are aligned left, and the others right

  std::string plain() const;
  std::string markdown() const;
};

// One row for each group, the worst first, and a column for each weights file. It leaves out all but `most` groups.
Table group_table(const RunResult& result, std::size_t most);
// Sentences on what the figures do not cover.
std::vector<std::string> result_notes(const RunResult& result);
std::string result_text(const RunResult& result);

// Zero where it was not measured.
struct Ceilings {
  double flops = 0, bytes = 0;
};

Table launch_table(const std::vector<LaunchTime>& times, const Ceilings& ceilings = {});

}  // namespace infoflow

// An audit in plain sentences, which the terminal, the page and the JSON share.
#pragma once

#include "ifm/analysis/audit/audit.h"

namespace infoflow::audit {

// Such as "The top left corner alone gives the class in 97% of images; chance is 10%."
std::string headline(const Finding& finding);
// Of the value that sets one class apart the most.
std::string sharpest_value(const Audit& audit, const Finding& finding);
// Where the other parts break the cue's tie to the class. Empty if they keep it.
std::string shift_between_parts(const Finding& finding);
// Empty without a run.
std::string reliance_text(const Finding& finding);
// For an audit with no finding.
std::string nothing_found(const Audit& audit);
std::string copies_text(const Audit& audit);
std::string doubts_text(const Audit& audit);

// What groups.csv holds, such as "scene-2".
std::string value_key(const Finding& finding, int value);
// The same, and then its range or text if it has one.
std::string value_title(const Finding& finding, int value);

// One word to a POSIX shell. Control characters need bash's or zsh's $'...', which keeps the command on one line.
std::string shell_word(std::string_view text);
// The command that trains against the finding of this rank.
std::string next_command(const Audit& audit, std::size_t rank);

}  // namespace infoflow::audit

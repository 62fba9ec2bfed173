// guesses.json: what each weights file made of each test image, so that a report need not test them again.
#pragma once

#include "ifm/run/result_file.h"

namespace infoflow {

inline constexpr const char* kGuessesFile = "guesses.json";

// It writes nothing for a result that has no outcomes.
void write_guesses_file(const Path& folder, const RunResult& result);
// Empty if the run stored none for these weights.
std::vector<Outcome> read_guesses_file(const Path& folder, const std::string& weights, int classes);

}  // namespace infoflow

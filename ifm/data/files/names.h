// Names as people write them.
#pragma once

#include <optional>

#include "ifm/data/schema.h"

namespace infoflow {

// Of ASCII letters.
std::string lower_case(std::string text);
bool is_utf8(std::string_view text);
// In Unicode's composed form, so that both ways to write an accent are equal. What is not UTF-8 stays as it is.
std::string composed(std::string_view text);
// Without what two spellings of one name may differ in: case, width, invisible characters and a closing full stop.
std::string folded(std::string_view text);
// With each byte that is not UTF-8 as \xNN.
std::string as_utf8(std::string_view text);
// The first few, and a count of the rest.
std::string some_of(const std::vector<std::string>& names, std::size_t most);
// Such as "1 image" and "2 images".
std::string counted(std::size_t count, std::string_view noun);

// Its runs of letters in lower case: "PublicTest_2" has "public" and "test".
std::vector<std::string> words_of(std::string_view name);
// "train", "val", "test" and their usual variants, in any case.
std::optional<Part> part_named(const std::string& name);
// Also among other words, as in "training_set", "val2017" and "testset".
std::optional<Part> part_mentioned(std::string_view name);

}  // namespace infoflow

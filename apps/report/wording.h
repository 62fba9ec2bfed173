// Names, numbers and shades, as all parts of a report write them.
#pragma once

#include <string_view>

#include "ifm/data/schema.h"

namespace infoflow {

// With one decimal, which is all that most test sets can tell.
std::string short_percent(double fraction);

// Such as "heron", or "class 3" where the name alone would look like a count.
std::string class_name(const Schema& schema, const std::string& name);
// As HTML that may break after an underscore.
std::string breakable(std::string_view name);

enum class Tint : std::uint8_t { right, wrong };
// The style attribute of a table's cell, whose colour is stronger from 0 to 1.
std::string shade(double strength, Tint tint);

}  // namespace infoflow

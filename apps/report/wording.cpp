#include "apps/report/wording.h"

#include "apps/report/page.h"

namespace infoflow {

std::string short_percent(double fraction) { return fmt::format("{:.1f}%", 100 * fraction); }

std::string shade(double strength, Tint tint) {
  return fmt::format(R"css(style="background:rgba({},{:.2f}){}")css", tint == Tint::right ? "33,102,204" : "200,50,45",
                     strength, strength > 0.6 ? ";color:#fff" : "");
}

std::string class_name(const Schema& schema, const std::string& name) {
  const bool is_number = name.find_first_not_of("0123456789") == std::string::npos;
  const bool has_own_noun = !schema.label.name.empty() && schema.label.name != "label";
  return is_number ? fmt::format("{} {}", has_own_noun ? schema.label.name : "class", name) : name;
}

std::string breakable(std::string_view name) {
  std::string html;
  for (const char letter : escaped(name)) html += letter == '_' ? "_<wbr>" : std::string(1, letter);
  return html;
}

}  // namespace infoflow

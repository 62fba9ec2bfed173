#include "apps/report/wording.h"

#include "apps/report/page.h"

namespace infoflow {

std::string short_percent(double fraction) { return fmt::format("{:.1f}%", 100 * fraction); }

std::string counted(int count, std::string_view noun) {
  std::string digits = std::to_string(count);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(digits.begin() + at, ',');
  return fmt::format("{} {}{}", digits, noun, count == 1 ? "" : "s");
}

std::string shade(double strength, Tint tint) {
  return fmt::format(R"css(style="background:rgba({},{:.2f}){}")css", tint == Tint::right ? "33,102,204" : "200,50,45",
                     strength, strength > 0.6 ? ";color:#fff" : "");
}

std::string class_name(const Schema& schema, const std::string& name) {
  const bool is_number = name.find_first_not_of("0123456789") == std::string::npos;
  return is_number ? fmt::format("{} {}", schema.label.name.empty() ? "label" : schema.label.name, name) : name;
}

std::string breakable(std::string_view name) {
  std::string html;
  for (const char letter : escaped(name)) html += letter == '_' ? "_<wbr>" : std::string(1, letter);
  return html;
}

}  // namespace infoflow

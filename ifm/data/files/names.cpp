#include "ifm/data/files/names.h"

#include <fmt/ranges.h>
#include <utf8proc.h>

#include <algorithm>
#include <map>
#include <memory>
#include <span>

namespace infoflow {
namespace {

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 128; });
}

std::string mapped(std::string_view text, int options) {
  utf8proc_uint8_t* result = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(bytes_of(text), std::ssize(text), &result, static_cast<utf8proc_option_t>(options));
  const std::shared_ptr<void> cleanup(result, free);
  return size < 0 ? std::string(text) : std::string(result, result + size);
}

}  // namespace

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

bool is_utf8(std::string_view text) { return as_utf8(text) == text; }

std::string composed(std::string_view text) {
  return is_ascii(text) ? std::string(text) : mapped(text, UTF8PROC_COMPOSE);
}

std::string folded(std::string_view text) {
  if (text.size() > 1 && text.ends_with('.')) text.remove_suffix(1);
  return mapped(text, UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
}

std::string as_utf8(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    utf8proc_int32_t letter = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(bytes_of(text), std::ssize(text), &letter);
    result += size > 0 ? std::string(text.substr(0, size)) : fmt::format("\\x{:02x}", *bytes_of(text));
    text.remove_prefix(std::max<utf8proc_ssize_t>(size, 1));
  }
  return result;
}

std::string some_of(const std::vector<std::string>& names, std::size_t most) {
  if (names.size() <= most) return fmt::format("{}", fmt::join(names, ", "));
  return fmt::format("{} and {} more", fmt::join(std::span(names).first(most), ", "), names.size() - most);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  unsigned char before = ' ';
  for (const unsigned char letter : name) {
    if (std::isalpha(letter) != 0) {
      if (std::isalpha(before) == 0 || (std::islower(before) != 0 && std::isupper(letter) != 0)) words.emplace_back();
      words.back() += static_cast<char>(std::tolower(letter));
    }
    before = letter;
  }
  return words;
}

std::optional<Part> part_named(const std::string& name) {
  static const std::map<std::string, Part> parts{
      {"train", Part::train},      {"training", Part::train},        {"val", Part::validation},
      {"valid", Part::validation}, {"validation", Part::validation}, {"dev", Part::validation},
      {"test", Part::test},        {"testing", Part::test}};
  const auto found = parts.find(lower_case(name));
  return found == parts.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Part> part_mentioned(std::string_view name) {
  static const std::map<std::string, Part> others{{"trainval", Part::train},      {"crossval", Part::validation},
                                                  {"validate", Part::validation}, {"eval", Part::test},
                                                  {"evaluation", Part::test},     {"holdout", Part::test}};
  std::optional<Part> first;
  for (std::string& word : words_of(name)) {
    for (const std::string_view ending : {"set", "data", "images"}) {
      if (word.ends_with(ending)) word.resize(word.size() - ending.size());
    }
    const std::optional<Part> part = others.contains(word) ? others.at(word) : part_named(word);
    if (first && part && part != first) return std::nullopt;
    if (part) first = part;
  }
  return first;
}

}  // namespace infoflow

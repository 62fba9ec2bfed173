#include <algorithm>

#include "ifm/methods/method.h"

namespace infoflow {

#define METHOD(entry) extern const MethodEntry entry;
#include "ifm/methods/methods.def"
#undef METHOD

const std::vector<const MethodEntry*>& all_methods() {
  static const std::vector<const MethodEntry*> all{
#define METHOD(entry) &(entry),
#include "ifm/methods/methods.def"
#undef METHOD
  };
  return all;
}

const Setting<std::string> kMethod(
    {.name = "method", .help = "The training method", .fallback = "ifm", .choices = method_names});

Names method_names() {
  Names names(all_methods().size());
  std::ranges::transform(all_methods(), names.begin(), &MethodEntry::name);
  return names;
}

const MethodEntry& method_of(const Settings& settings) {
  return **std::ranges::find(all_methods(), settings[kMethod], &MethodEntry::name);
}

}  // namespace infoflow

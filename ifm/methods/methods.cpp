// The list of methods.
#include <algorithm>

#include "ifm/methods/method.h"

namespace infoflow {

#define INFOFLOW_METHODS(each) \
  each(kIfm) each(kErm) each(kIce) each(kSd) each(kDual) each(kScenes) each(kDfr) each(kGroupDro)

#define DECLARE(entry) extern const MethodEntry entry;
INFOFLOW_METHODS(DECLARE)

const std::vector<const MethodEntry*>& all_methods() {
#define ADDRESS(entry) &(entry),
  static const std::vector<const MethodEntry*> all{INFOFLOW_METHODS(ADDRESS)};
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

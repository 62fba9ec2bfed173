#include "models/zoo.h"

#include <algorithm>

namespace infoflow {
namespace {

struct Entry {
  const char* name;
  std::unique_ptr<Model> (*make)(Initializer&, const ModelOptions&);
};
constexpr std::array kZoo{Entry{"cnn4", make_cnn4}, Entry{"fi-revnet", make_fi_revnet}};

}  // namespace

std::vector<std::string> model_names() {
  std::vector<std::string> names(kZoo.size());
  std::ranges::transform(kZoo, names.begin(), &Entry::name);
  return names;
}

std::unique_ptr<Model> make_model(const std::string& name, Initializer& initializer, const ModelOptions& options) {
  const auto* entry = std::ranges::find(kZoo, name, &Entry::name);
  require<UsageError>(entry != kZoo.end(), "there is no model '{}'", name);
  return entry->make(initializer, options);
}

}  // namespace infoflow

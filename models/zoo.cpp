#include "models/zoo.h"

#include <algorithm>

namespace infoflow {
namespace {

struct Entry {
  const char* name;
  std::unique_ptr<Model> (*make)(Initializer&, const ModelOptions&);
  int least_side;
  bool has_depth = false;
};

template <auto kMake, auto... kVariant>
std::unique_ptr<Model> variant(Initializer& initializer, const ModelOptions& options) {
  return kMake(initializer, options, kVariant...);
}

constexpr std::array kZoo{Entry{"cnn4", make_cnn4, 16},
                          Entry{"vgg11", variant<make_vgg, 11>, 32},
                          Entry{"vgg16", variant<make_vgg, 16>, 32},
                          Entry{"resnet9", make_resnet9, 8},
                          Entry{"resnet18", variant<make_resnet, 18, false>, 8},
                          Entry{"resnet18-small", variant<make_resnet, 18, true>, 8},
                          Entry{"resnet50", variant<make_resnet, 50, false>, 8},
                          Entry{"resnet50-small", variant<make_resnet, 50, true>, 8},
                          Entry{"fi-revnet", make_fi_revnet, 8, true},
                          Entry{"dinov2-small", variant<make_dinov2, 384>, 14, true},
                          Entry{"dinov2-base", variant<make_dinov2, 768>, 14, true}};

}  // namespace

std::vector<std::string> model_names() {
  std::vector<std::string> names(kZoo.size());
  std::ranges::transform(kZoo, names.begin(), &Entry::name);
  return names;
}

std::unique_ptr<Model> make_model(const std::string& name, Initializer& initializer, const ModelOptions& options) {
  const auto* entry = std::ranges::find(kZoo, name, &Entry::name);
  require<UsageError>(entry != kZoo.end(), "there is no model '{}'", name);
  require<UsageError>(options.depth == 0 || entry->has_depth, "{} has a fixed depth, so --depth does not apply to it",
                      name);
  require<UsageError>(options.side >= entry->least_side, "{} needs a --size of {} or more", name, entry->least_side);
  return entry->make(initializer, options);
}

}  // namespace infoflow

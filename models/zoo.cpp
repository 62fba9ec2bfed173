#include "models/zoo.h"

#include <algorithm>

#include "models/traits.h"

namespace infoflow {
namespace {

struct Entry {
  const char* name;
  std::unique_ptr<Model> (*make)(Initializer&, const ModelOptions&);
  ModelTraits traits;
};

template <auto kMake, auto... kVariant>
std::unique_ptr<Model> variant(Initializer& initializer, const ModelOptions& options) {
  return kMake(initializer, options, kVariant...);
}

constexpr ModelTraits kFiRevNet{.least_side = 8, .has_depth = true, .is_bijective = true};
constexpr ModelTraits kDinov2{.least_side = 14, .side = 224, .has_depth = true, .has_pooling = true};

constexpr std::array kZoo{Entry{"cnn4", make_cnn4, {.least_side = 16}},
                          Entry{"vgg11", variant<make_vgg, 11>, {.least_side = 32}},
                          Entry{"vgg16", variant<make_vgg, 16>, {.least_side = 32}},
                          Entry{"resnet9", make_resnet9, {.least_side = 8}},
                          Entry{"resnet18", variant<make_resnet, 18, false>, {.least_side = 8}},
                          Entry{"resnet18-small", variant<make_resnet, 18, true>, {.least_side = 8}},
                          Entry{"resnet50", variant<make_resnet, 50, false>, {.least_side = 8}},
                          Entry{"resnet50-small", variant<make_resnet, 50, true>, {.least_side = 8}},
                          Entry{"fi-revnet", variant<make_fi_revnet, 1>, kFiRevNet},
                          Entry{"fi-revnet-scaled", variant<make_fi_revnet, 16>, kFiRevNet},
                          Entry{"dinov2-small", variant<make_dinov2, 384>, kDinov2},
                          Entry{"dinov2-base", variant<make_dinov2, 768>, kDinov2}};

const Entry& entry_named(const std::string& name) {
  const auto* entry = std::ranges::find(kZoo, name, &Entry::name);
  require<UsageError>(entry != kZoo.end(), "there is no model '{}'", name);
  return *entry;
}

}  // namespace

const ModelTraits& model_traits(const std::string& name) { return entry_named(name).traits; }

std::vector<std::string> model_names() {
  std::vector<std::string> names(kZoo.size());
  std::ranges::transform(kZoo, names.begin(), &Entry::name);
  return names;
}

std::unique_ptr<Model> make_model(const std::string& name, Initializer& initializer, const ModelOptions& options) {
  const ModelTraits& traits = model_traits(name);
  require<UsageError>(options.depth == 0 || traits.has_depth, "{} has a fixed depth, so --depth does not apply to it",
                      name);
  require<UsageError>(options.side >= traits.least_side, "{} needs a --size of {} or more", name, traits.least_side);
  return entry_named(name).make(initializer, options);
}

}  // namespace infoflow

// Each method's file defines one of these.
#pragma once

#include "ifm/method.h"

namespace infoflow {

struct MethodEntry {
  const char* name;
  void (*set_defaults)(Settings& settings);
  std::unique_ptr<Method> (*make)(const MethodContext& context);
};

template <class Chosen>
std::unique_ptr<Method> construct(const MethodContext& context) {
  return std::make_unique<Chosen>(context);
}

extern const MethodEntry kIfm, kErm, kIce, kSd, kDual;

}  // namespace infoflow

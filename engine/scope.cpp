#include "engine/scope.h"

#include "kernels/cuda/runtime.h"

namespace infoflow {
namespace {

thread_local std::string open_scopes;

}  // namespace

Scope::Scope(const std::string& name) : outer_length_(open_scopes.size()) {
  if (!open_scopes.empty() && !name.empty()) open_scopes += '/';
  open_scopes += name;
  kernels::cuda::push_range(name.c_str());
}

Scope::~Scope() {
  kernels::cuda::pop_range();
  open_scopes.resize(outer_length_);
}

const std::string& Scope::path() { return open_scopes; }

}  // namespace infoflow

// cuBLAS and NCCL take longer to load than a small prediction takes to run, so each is loaded at its first use.
// They are still named to the linker, which drops them as unneeded but records their folder for dlopen to search.
#pragma once

#include <dlfcn.h>
#include <fmt/core.h>

#include <stdexcept>
#include <string>

namespace infoflow::kernels::cuda {

// Stays loaded as long as the process.
class LateLibrary {
 public:
  LateLibrary(const char* name, int major_version)
      : file_(fmt::format("lib{}.so.{}", name, major_version)), handle_(dlopen(file_.c_str(), RTLD_LAZY)) {
    if (handle_ != nullptr) return;
    throw std::runtime_error(fmt::format("the GPU needs {}: install it, or use --device cpu ({})", file_, dlerror()));
  }

  template <class Function>
  Function* find(const char* name) const {
    void* const symbol = dlsym(handle_, name);
    if (symbol == nullptr) throw std::runtime_error(fmt::format("this {} has no {}", file_, name));
    return reinterpret_cast<Function*>(symbol);
  }

 private:
  std::string file_;
  void* handle_;
};

// cuDNN opens cuBLAS's second library by its bare name, and may find it only if this has already loaded it.
void load_cublas();

}  // namespace infoflow::kernels::cuda

// For a member of a struct that has a LateLibrary named `library`.
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define INFOFLOW_LATE_FUNCTION(function) decltype(::function)* function = library.find<decltype(::function)>(#function)

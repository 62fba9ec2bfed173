// Loads the shared library that it is given, and trains through it.
#include <dlfcn.h>

#include <cstdio>

int main(int argc, char** argv) {
  void* plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : nullptr;
  if (plugin == nullptr) {
    std::fprintf(stderr, "%s\n", argc == 2 ? dlerror() : "name a shared library");
    return 1;
  }
  const auto loss_after = reinterpret_cast<float (*)(int)>(dlsym(plugin, "loss_after"));
  const float before = loss_after(0);
  const float after = loss_after(20);
  std::printf("the loss went from %g to %g\n", before, after);
  return after < before / 4 ? 0 : 1;
}

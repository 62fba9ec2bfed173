// The extension module infoflow._native. infoflow/_native.pyi has its types.
#pragma once

#include <nanobind/nanobind.h>

#include <mutex>
#include <string_view>

namespace infoflow::python {

namespace nb = nanobind;

// While one exists, other Python threads run, but none of them enters the engine, which serves one thread at a time.
class EngineTurn {
 public:
  // OpenMP, which PyTorch shares, has this many threads until the turn ends.
  explicit EngineTurn(int threads);
  ~EngineTurn();
  EngineTurn(const EngineTurn&) = delete;
  EngineTurn& operator=(const EngineTurn&) = delete;

 private:
  nb::gil_scoped_release without_gil_;  // first, since the thread whose turn it is may need the GIL
  std::lock_guard<std::mutex> lock_;
  int previous_threads_;
};

// As os.fsdecode, since the names of files and classes need not be UTF-8.
nb::str to_text(std::string_view bytes);

void bind_flows(nb::module_& module);
void bind_predictor(nb::module_& module);

}  // namespace infoflow::python

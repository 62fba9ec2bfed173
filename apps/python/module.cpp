#include "apps/python/module.h"

#include "engine/error.h"
#include "kernels/cpu/isa.h"

namespace infoflow::python {
namespace {

std::mutex engine_mutex;

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const UsageError& error) {
    PyErr_SetObject(PyExc_ValueError, to_text(error.what()).ptr());
  } catch (const std::runtime_error& error) {
    PyErr_SetObject(PyExc_RuntimeError, to_text(error.what()).ptr());
  }
}

}  // namespace

EngineTurn::EngineTurn(int threads) : lock_(engine_mutex), previous_threads_(kernels::cpu::thread_count()) {
  kernels::cpu::set_thread_count(threads);
}

EngineTurn::~EngineTurn() { kernels::cpu::set_thread_count(previous_threads_); }

nb::str to_text(std::string_view bytes) {
  PyObject* text = PyUnicode_DecodeFSDefaultAndSize(bytes.data(), std::ssize(bytes));
  if (text == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(text);
}

NB_MODULE(_native, module) {
  nb::register_exception_translator(translate);
  bind_flows(module);
  bind_predictor(module);
}

}  // namespace infoflow::python

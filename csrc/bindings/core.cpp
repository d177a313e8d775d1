#include "bindings/core.h"

PYBIND11_MODULE(_core, module) {
  namespace py = pybind11;
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const neuri::FormatError& error) {
      // The message may quote a file that is not UTF-8.
      const py::object message = py::bytes(error.what()).attr("decode")("utf-8", "replace");
      PyErr_SetObject(py::module_::import("neuri.errors").attr("FormatError").ptr(), message.ptr());
    }
  });
  neuri::bind_graph(module);
  neuri::bind_interpreter(module);
  neuri::bind_rules(module);
  neuri::bind_search(module);
}

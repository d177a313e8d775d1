#include "worker/crash.h"

#include <pybind11/pybind11.h>

namespace py = pybind11;

PYBIND11_MODULE(_crash, module) {
  module.def("install", &neuri::worker::InstallCrashHandler, py::arg("fd"),
             py::arg("request_signal"));
  module.def("demangle", &neuri::worker::Demangle, py::arg("symbol"));
}

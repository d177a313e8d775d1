#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "ir/graph.h"

namespace neuri {

namespace py = pybind11;

using GraphPtr = std::shared_ptr<Graph>;

// Conversions to and from the plain types of neuri/graph/program.py.
py::object to_program(const Graph& graph);
py::object to_source(const Source& source);
CallPtr to_call(py::handle call);
Graph from_program(py::handle program);
Tokens to_tokens(py::handle argument);
py::object to_python(const TensorType& type);
// A type that a graph cannot state, such as one of too high a rank, becomes unknown.
TensorType observed_type(py::handle type);

void bind_graph(py::module_& module);
void bind_interpreter(py::module_& module);
void bind_rules(py::module_& module);
void bind_search(py::module_& module);

}  // namespace neuri

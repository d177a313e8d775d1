#include "bindings/core.h"
#include "ir/read_graphs.h"
#include "ir/words.h"

namespace neuri {

void bind_graph(py::module_& module) {
  module.attr("DTYPES") =
      py::tuple(py::cast(std::vector(kDTypeNames.begin() + 1, kDTypeNames.end())));

  module.def("read_graphs", &read_graphs, py::call_guard<py::gil_scoped_release>());

  py::class_<Graph, GraphPtr>(module, "Graph")
      .def(py::init([](py::handle program) { return from_program(program); }), py::arg("program"))
      .def_static("parse", &parse_graph, py::arg("text"), py::arg("origin") = "<graph>")
      .def("text", &print_graph)
      .def("program", &to_program)
      .def("with_types",
           [](const Graph& graph, py::iterable outputs) {
             std::vector<std::vector<TensorType>> observed;
             for (py::handle types : outputs) {
               observed.emplace_back();
               for (py::handle type : types) observed.back().push_back(observed_type(type));
             }
             return graph.with_types(observed);
           })
      .def("__len__", [](const Graph& graph) { return graph.nodes.size(); })
      .def("__bool__", [](const Graph&) { return true; })
      .def("__repr__", &print_graph)
      .def(
          "__eq__", [](const Graph& a, const Graph& b) { return print_graph(a) == print_graph(b); },
          py::is_operator())
      .def("__hash__", [](const Graph& graph) { return int64_t(graph.digest()); })
      .def_property_readonly("library", [](const Graph& graph) { return graph.library.text(); })
      .def_property_readonly("has_code", [](const Graph& graph) { return !graph.code.empty(); })
      .def_property_readonly("digest", &Graph::digest)
      .def_property_readonly("bucket", &Graph::bucket)
      .def_property_readonly("elements", &Graph::elements)
      .def_property_readonly("trains",
                             [](const Graph& graph) {
                               return std::ranges::count(graph.plan, words::train, &Call::name) > 0;
                             })
      .def_property_readonly("runs_once",
                             [](const Graph& graph) {
                               return graph.modes.empty() && graph.plan.size() == 1 &&
                                      graph.code.empty() &&
                                      std::ranges::none_of(graph.sources, &Source::is_shared) &&
                                      graph.plan[0]->hash() == plain_step(false)->hash();
                             })
      .def_property_readonly("apis",
                             [](const Graph& graph) {
                               py::list names;
                               for (const Node& node : graph.nodes)
                                 names.append(node.call->name().text());
                               return names;
                             })
      .def(py::pickle(
          [](const Graph& graph) { return py::bytes(print_graph(graph)); },
          [](const py::bytes& text) { return parse_graph(std::string_view(text), "<graph>"); }));
}

}  // namespace neuri

#include "bindings/core.h"
#include "generate/generator.h"
#include "mutate/mutator.h"
#include "shrink/simpler.h"

namespace neuri {
namespace {

Idioms to_idioms(py::handle given) {
  const auto apis = [&](const char* job) {
    std::vector<Atom> atoms;
    for (py::handle name : given.attr(job)) atoms.emplace_back(name.cast<std::string>());
    return atoms;
  };
  const py::object out = given.attr("out_keyword");
  return {apis("cast"),  apis("reshape"),  apis("resize"),
          apis("copy"),  apis("multiply"), apis("view"),
          apis("write"), apis("constant"), out.is_none() ? Atom() : Atom(out.cast<std::string>())};
}

}  // namespace

void bind_search(py::module_& module) {
  py::list names;
  for (const MutatorKind& kind : mutator_kinds()) names.append(kind.name);
  module.attr("MUTATORS") = py::tuple(names);

  py::class_<Diversity>(module, "Diversity")
      .def(py::init<>())
      .def("add", &Diversity::add)
      .def("novelty", &Diversity::novelty)
      .def("counts", [](const Diversity& diversity) {
        return std::tuple(diversity.count(Diversity::kInputs),
                          diversity.count(Diversity::kParameters),
                          diversity.count(Diversity::kSequences));
      });

  py::class_<Mutator>(module, "Mutator")
      .def(py::init([](const Rules& rules, py::handle idioms, const Diversity& diversity,
                       uint64_t seed) {
             return std::make_unique<Mutator>(rules, to_idioms(idioms), diversity, seed);
           }),
           py::arg("rules"), py::arg("idioms"), py::arg("diversity"), py::arg("seed"),
           py::keep_alive<1, 2>(), py::keep_alive<1, 4>())
      .def(
          "mutate",
          [](Mutator& mutator, const GraphPtr& parent, size_t kind,
             const Graph& donor) -> py::object {
            if (kind >= mutator_kinds().size()) throw py::index_error("no such mutator");
            std::optional<Mutant> mutant = mutator.mutate(parent, mutator_kinds()[kind], donor);
            if (!mutant) return py::none();
            return py::make_tuple(std::move(mutant->graph), mutant->checked);
          },
          py::arg("parent").none(false), py::arg("kind"), py::arg("donor"));

  py::class_<Generator>(module, "Generator")
      .def(py::init<const Rules&, uint64_t>(), py::arg("rules"), py::arg("seed"),
           py::keep_alive<1, 2>())
      .def("generate", &Generator::generate, py::arg("nodes"));

  module.def("simpler", &simpler, py::arg("graph"), py::arg("rules"));
}

}  // namespace neuri

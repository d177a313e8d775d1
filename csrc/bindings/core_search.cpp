#include "bindings/core.h"
#include "generate/gaps.h"
#include "generate/generator.h"
#include "generate/muffin.h"
#include "mutate/mutator.h"
#include "shrink/simpler.h"
#include "shrink/synthesis.h"

namespace neuri {
namespace {

Idioms to_idioms(py::handle given) {
  if (given.is_none()) return {};
  const auto names = [&](const char* job) {
    std::vector<Atom> atoms;
    for (py::handle name : given.attr(job)) atoms.emplace_back(name.cast<std::string>());
    return atoms;
  };
  const auto modes = [&](const char* job) {
    std::vector<std::vector<CallPtr>> rows;
    for (py::handle variants : given.attr(job)) {
      rows.emplace_back();
      for (py::handle variant : variants) rows.back().push_back(to_call(variant));
    }
    return rows;
  };
  const py::object out = given.attr("out_keyword");
  return {
      names("cast"),    names("reshape"),    names("resize"),
      names("copy"),    names("multiply"),   names("view"),
      names("write"),   names("constant"),   out.is_none() ? Atom() : Atom(out.cast<std::string>()),
      names("project"), names("merge"),      names("pool"),
      names("losses"),  names("optimizers"), names("layouts"),
      modes("modes"),   modes("control")};
}

uint32_t rank_bits(py::handle ranks) {
  uint32_t bits = 0;
  for (py::handle rank : ranks) {
    if (rank.cast<size_t>() > Shape::kMaxRank) throw py::value_error("the rank is too high");
    bits |= 1 << rank.cast<size_t>();
  }
  return bits;
}

Space::Parameter to_parameter(py::handle name, py::handle given) {
  Space::Parameter parameter{Atom(name.cast<std::string>()).hash()};
  const py::object values = given.attr("values"), fallback = given.attr("default");
  if (values.is_none()) {
    parameter.numbers.size = kGroupSize;
  } else {
    for (py::handle value : values) {
      const uint64_t hash = setting_of(to_tokens(value)).value;
      if (!std::ranges::count(parameter.values, hash)) parameter.values.push_back(hash);
    }
  }
  if (!fallback.is(py::ellipsis())) parameter.fallback = setting_of(to_tokens(fallback));
  return parameter;
}

std::unique_ptr<Space> make_space(const Rules& rules, const std::optional<py::dict>& stated) {
  if (!stated) return std::make_unique<Space>(rules);
  std::vector<Space::Layer> layers;
  for (const auto [api, given] : *stated) {
    Space::Layer layer{Atom(api.cast<std::string>()), rank_bits(given.attr("input_ranks")),
                       rank_bits(given.attr("output_ranks"))};
    for (py::handle name : given.attr("dtypes"))
      layer.dtypes |= bit(dtype_named(name.cast<std::string>()).value());
    layer.merge = given.attr("merge").cast<bool>();
    for (const auto [name, parameter] : given.attr("parameters").cast<py::dict>())
      layer.parameters.push_back(to_parameter(name, parameter));
    layers.push_back(std::move(layer));
  }
  return std::make_unique<Space>(rules, std::move(layers));
}

std::unique_ptr<Diversity> make_diversity(const Space& space, const std::string& path) {
  try {
    return std::make_unique<Diversity>(space, path);
  } catch (const std::system_error& error) {
    errno = error.code().value();
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, path.c_str());
    throw py::error_already_set();
  }
}

std::optional<Graph> follow(Generator& generator, py::iterable given, py::handle input) {
  std::vector<Sketched> calls;
  for (py::handle call : given) {
    calls.push_back({{}, call.attr("operands").cast<std::vector<ValueId>>()});
    for (py::handle api : call.attr("apis"))
      calls.back().apis.emplace_back(api.cast<std::string>());
    if (calls.back().operands.size() > kMaxColumns) return std::nullopt;
  }
  return generator.follow(calls, observed_type(input));
}

// A class that is made from rules, idioms, diversity and a seed.
template <typename Searcher>
py::class_<Searcher> bind_searcher(py::module_& module, const char* name) {
  return py::class_<Searcher>(module, name)
      .def(py::init([](const Rules& rules, py::handle idioms, Diversity& diversity, uint64_t seed) {
             return std::make_unique<Searcher>(rules, to_idioms(idioms), diversity, seed);
           }),
           py::arg("rules"), py::arg("idioms"), py::arg("diversity"), py::arg("seed"),
           py::keep_alive<1, 2>(), py::keep_alive<1, 4>());
}

}  // namespace

void bind_search(py::module_& module) {
  py::list names;
  for (const MutatorKind& kind : mutator_kinds()) names.append(kind.name);
  module.attr("MUTATORS") = py::tuple(names);

  py::class_<Space>(module, "Space")
      .def(py::init(&make_space), py::arg("rules"), py::arg("stated") = py::none(),
           py::keep_alive<1, 2>());

  py::class_<Diversity>(module, "Diversity")
      .def(py::init(&make_diversity), py::arg("space"), py::arg("path") = "",
           py::keep_alive<1, 2>())
      .def("add", &Diversity::add)
      .def("attempt", &Diversity::attempt)
      .def("novelty", &Diversity::novelty)
      .def("counts", &Diversity::counts)
      .def_static("read_counts", &Diversity::read_counts);

  bind_searcher<Mutator>(module, "Mutator")
      .def(
          "mutate",
          [](Mutator& mutator, const GraphPtr& parent, size_t kind, const Graph& donor,
             int places) -> py::object {
            if (kind >= mutator_kinds().size()) throw py::index_error("no such mutator");
            auto mutant = mutator.mutate(parent, mutator_kinds()[kind], donor, places);
            if (!mutant) return py::none();
            return py::make_tuple(std::move(mutant->graph), mutant->checked);
          },
          py::arg("parent").none(false), py::arg("kind"), py::arg("donor"), py::arg("places") = 0);

  bind_searcher<GapFiller>(module, "GapFiller").def("fill", &GapFiller::fill, py::arg("nodes"));
  bind_searcher<Muffin>(module, "Muffin").def("generate", &Muffin::generate, py::arg("nodes"));

  py::class_<Generator>(module, "Generator")
      .def(py::init([](const Rules& rules, uint64_t seed, py::handle idioms) {
             return std::make_unique<Generator>(rules, seed, to_idioms(idioms));
           }),
           py::arg("rules"), py::arg("seed"), py::arg("idioms") = py::none(),
           py::keep_alive<1, 2>())
      .def("generate", &Generator::generate, py::arg("nodes"))
      .def("follow", &follow, py::arg("calls"), py::arg("input"));

  module.def("simpler", &simpler, py::arg("graph"), py::arg("rules"));
  module.def(
      "synthesise",
      [](const Graph& model, const Rules& rules, uint64_t seed) {
        Synthesis result = synthesise(model, rules, seed);
        py::dict kept;
        for (int i = 0; i < kAspects; ++i) kept[py::str(kAspectNames[i])] = result.kept[i];
        return py::make_tuple(std::move(result.graph), kept);
      },
      py::arg("model"), py::arg("rules"), py::arg("seed"));
}

}  // namespace neuri

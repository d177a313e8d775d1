#include "bindings/core.h"
#include "generate/instance.h"

namespace neuri {
namespace {

struct Prediction {
  const char* verdict = "unknown";
  std::optional<size_t> rule;
  std::vector<TensorType> outputs;
};

std::vector<Prediction> predict(const Rules& rules, const Graph& graph) {
  const std::vector<TensorType> types = graph.types();
  std::vector<Prediction> predictions;
  for (const Node& node : graph.nodes) {
    Prediction& prediction = predictions.emplace_back();
    std::vector<Operand> operands;
    for (size_t value : node.operands) {
      operands.push_back(
          {&types[value], value < graph.sources.size() ? &graph.sources[value] : nullptr});
    }
    if (!std::ranges::all_of(operands, [](const Operand& o) { return o.type->known(); })) continue;
    Solution solution;
    const CallPtr call = rules.split(node.call).bare;
    const Rule* rule = rules.accepting(*call, operands, solution);
    if (rule && rule->output_types(solution, prediction.outputs)) {
      prediction.verdict = "accepted";
      prediction.rule = rules.index_of(*rule);
      continue;
    }
    prediction.outputs.clear();
    const RuleList& candidates = rules.of_form(*call, operands);
    if (!candidates.empty() && !candidates[0]->is_record()) prediction.verdict = "refused";
  }
  return predictions;
}

std::vector<std::string_view> trait_names(uint16_t traits) {
  std::vector<std::string_view> names;
  for (size_t i = 0; i < kTraitNames.size(); ++i) {
    if (traits >> i & 1) names.push_back(kTraitNames[i]);
  }
  return names;
}

}  // namespace

void bind_rules(py::module_& module) {
  py::class_<Rule>(module, "Rule")
      .def_property_readonly("api", [](const Rule& rule) { return rule.api().text(); })
      .def_property_readonly("grade",
                             [](const Rule& rule) { return kGradeNames[size_t(rule.grade)]; })
      .def_property_readonly("traits", [](const Rule& rule) { return trait_names(rule.traits); })
      .def_property_readonly("dtype_rows", [](const Rule& rule) { return rule.dtypes->size(); })
      .def_readonly("text", &Rule::text);

  py::class_<Prediction>(module, "Prediction")
      .def_readonly("verdict", &Prediction::verdict)
      .def_readonly("rule", &Prediction::rule)
      .def_property_readonly("outputs", [](const Prediction& prediction) {
        py::list types;
        for (const TensorType& type : prediction.outputs) types.append(to_python(type));
        return types;
      });

  py::class_<Rules>(module, "Rules")
      .def(
          py::init([](std::string_view library) { return std::make_unique<Rules>(Atom(library)); }),
          py::arg("library"))
      .def("add", &Rules::add, py::arg("text"), py::arg("origin") = "<rules>")
      .def("__len__", &Rules::size)
      .def("__getitem__", &Rules::operator[], py::return_value_policy::reference_internal)
      .def("of_api",
           [](const Rules& rules, std::string_view name) {
             const Api& api = rules.api(Atom(name));
             std::vector<size_t> indices;
             for (const Rule* rule : api.rules) indices.push_back(rules.index_of(*rule));
             for (const Rule* rule : api.records) indices.push_back(rules.index_of(*rule));
             return indices;
           })
      .def(
          "instance",
          [](const Rules& rules, size_t index, uint64_t seed, std::optional<size_t> row,
             bool backward) {
            const Rule& rule = rules[index];
            if (row && *row >= rule.dtypes->size()) throw py::index_error("no such dtype row");
            Random random(seed);
            return instantiate(rule, rules.library(), row, backward, random);
          },
          py::arg("index"), py::arg("seed"), py::arg("row") = py::none(),
          py::arg("backward") = false)
      .def("predict", &predict)
      .def("traits",
           [](const Rules& rules, std::string_view name) {
             return trait_names(rules.api(Atom(name)).traits);
           })
      .def("set_aside", &Rules::set_aside);
}

}  // namespace neuri

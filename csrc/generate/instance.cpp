#include "generate/instance.h"

#include "rules/solver.h"

namespace neuri {

std::optional<Graph> instantiate(const Rule& rule, Atom library, std::optional<size_t> row,
                                 bool backward, Random& random) {
  Solution solution;
  if (!solve(rule, {.row = row}, random, solution)) return std::nullopt;
  backward &= rule.dtypes->grad(solution.row);
  Graph graph;
  graph.library = library;
  Node& node = graph.nodes.emplace_back();
  node.call = rule.call(solution, random);
  rule.output_types(solution, node.outputs);
  bool any_grad = false;
  for (size_t i = 0; i < rule.slots.size(); ++i) {
    const TensorType type = rule.operand_type(i, solution);
    // A leaf that asks for a gradient cannot be written to.
    const bool grad =
        backward && takes_grad(rule.slots[i], type.dtype) && !(rule.slots[i].traits & kWrites);
    graph.sources.push_back(
        {.type = type, .recipe = rule.recipe(i, solution, random), .grad = grad});
    node.operands.push_back(ValueId(i));
    any_grad |= grad;
  }
  graph.returns = graph.sinks();
  graph.plan = {plain_step(any_grad)};
  return graph;
}

}  // namespace neuri

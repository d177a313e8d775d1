#include "mutate/draft.h"

#include "ir/words.h"

namespace neuri {

Draft::Draft(const Graph& graph, const Rules& rules)
    : library(graph.library), returns(graph.returns), plan(graph.plan), modes(graph.modes) {
  for (const Source& given : graph.sources) add_source(given);
  steps.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    auto [bare, options] = rules.split(node.call);
    Step& step = steps.emplace_back(Step{std::move(bare), node.operands});
    step.options = std::move(options);
    step.fitted = operand_types(step);
    set_results(step, node.outputs);
    Solution solution;
    step.rule = rules.accepting(*step.call, operands(step), solution);
    if (!step.rule) continue;
    step.row = solution.row;
    for (size_t i = 0; i < std::min(step.results.size(), step.rule->outputs.size()); ++i) {
      values[step.results[i]].unstable = !step.rule->outputs[i].known;
    }
  }
  for (ValueId sink : graph.sinks()) values[sink].discarded = !std::ranges::count(returns, sink);
  trust(*this, rules);
}

std::vector<Operand> Draft::operands(const Step& step) const {
  std::vector<Operand> found;
  found.reserve(step.operands.size());
  for (ValueId value : step.operands) found.push_back({&type(value), source(value)});
  return found;
}

std::vector<TensorType> Draft::operand_types(const Step& step) const {
  std::vector<TensorType> types;
  types.reserve(step.operands.size());
  for (ValueId value : step.operands) types.push_back(type(value));
  return types;
}

bool Draft::is_stale(const Step& step) const {
  return !std::ranges::equal(step.operands, step.fitted, [&](ValueId value, const TensorType& was) {
    return type(value) == was;
  });
}

size_t Draft::birth(ValueId value) const {
  for (size_t position = 0; position < steps.size(); ++position) {
    if (std::ranges::count(steps[position].results, value)) return position + 1;
  }
  return 0;
}

std::vector<ValueId> Draft::used_sources() const {
  std::vector<ValueId> found;
  found.reserve(values.size());
  for (const Step& step : steps) {
    for (ValueId value : step.operands) {
      if (source(value) && !std::ranges::count(found, value)) found.push_back(value);
    }
  }
  return found;
}

std::vector<ValueId> Draft::readable(size_t position) const {
  std::vector<ValueId> found = used_sources();
  for (size_t i = 0; i < position; ++i) {
    for (ValueId value : steps[i].results) {
      if (type(value).known() && !values[value].unstable) found.push_back(value);
    }
  }
  return found;
}

bool Draft::differentiates() const {
  return std::ranges::any_of(plan,
                             [](const CallPtr& step) { return step->name() != words::forward; });
}

ValueId Draft::add_source(Source added) {
  values.push_back({added.type, int32_t(sources.size())});
  sources.push_back(std::move(added));
  return ValueId(values.size() - 1);
}

void Draft::set_results(Step& step, std::span<const TensorType> types) {
  for (; step.results.size() > types.size(); step.results.pop_back()) {
    values[step.results.back()].type = {};
  }
  while (step.results.size() < types.size()) {
    step.results.push_back(ValueId(values.size()));
    values.emplace_back();
  }
  for (size_t i = 0; i < types.size(); ++i) values[step.results[i]].type = types[i];
}

void Draft::redirect(ValueId from, ValueId to, size_t position) {
  for (; position < steps.size(); ++position)
    std::ranges::replace(steps[position].operands, from, to);
  std::ranges::replace(returns, from, to);
}

size_t Draft::keep_ancestors(size_t position) {
  std::vector<bool> needed(values.size());
  std::vector<Step> kept;
  for (size_t i = position + 1; i-- > 0;) {
    const auto is_needed = [&](ValueId value) { return bool(needed[value]); };
    if (i != position && std::ranges::none_of(steps[i].results, is_needed)) continue;
    for (ValueId value : steps[i].operands) needed[value] = true;
    kept.push_back(std::move(steps[i]));
  }
  std::ranges::reverse(kept);
  steps = std::move(kept);
  for (ValueId value : steps.back().results) values[value].discarded = false;
  return steps.size() - 1;
}

void Draft::drop_gradients() {
  for (Source& each : sources) each.grad = false;
  plan = {plain_step(false)};
}

void Draft::drop_other_shapes() {
  const bool backward = differentiates();
  std::erase_if(plan, [](const CallPtr& step) { return step->keyword(words::shapes); });
  if (plan.empty()) plan = {plain_step(backward)};
}

Graph Draft::finish() const {
  Graph graph;
  graph.library = library;
  graph.plan = plan;
  graph.modes = modes;
  std::vector<bool> read(values.size());
  for (const Step& step : steps) {
    for (ValueId value : step.operands) read[value] = true;
  }
  std::vector<ValueId> number(values.size(), kNoValue);
  ValueId next = 0;
  graph.sources.reserve(sources.size());
  for (ValueId value = 0; size_t(value) < values.size(); ++value) {
    if (!source(value) || !read[value]) continue;
    number[value] = next++;
    Source& kept = graph.sources.emplace_back(*source(value));
    // An edit may have left a source with options that do not go together.
    if (kept.layout == words::scalar && !can_be_scalar(kept)) kept.layout = {};
    if (kept.layout) kept.storage = kept.tensor = 0;
  }
  graph.nodes.reserve(steps.size());
  for (const Step& step : steps) {
    Node& node =
        graph.nodes.emplace_back(Node{with_options(step.call, step.options), step.operands, {}});
    for (ValueId& operand : node.operands) {
      operand = number[operand];
      if (operand == kNoValue) throw std::logic_error("a draft reads a tensor that it lacks");
    }
    for (ValueId value : step.results) {
      number[value] = next++;
      node.outputs.push_back(type(value));
    }
  }
  const auto give = [&](ValueId value) {
    if (number[value] != kNoValue && !std::ranges::count(graph.returns, number[value])) {
      graph.returns.push_back(number[value]);
    }
  };
  for (ValueId value : returns) give(value);
  for (const Step& step : steps) {
    for (ValueId value : step.results) {
      if (!read[value] && !values[value].discarded) give(value);
    }
  }
  return graph;
}

}  // namespace neuri

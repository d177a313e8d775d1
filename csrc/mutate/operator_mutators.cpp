#include "mutate/mutation.h"

namespace neuri {
namespace {

using Values = Editor::Values;

// Keeps the floats of the call, which a new solution would draw again.
void rewrite_same_rule(Mutation& m, size_t position, const Solution& solution) {
  const Draft::Step step = m.draft.steps[position];
  m.rewrite(position, *step.rule, solution, step.operands, step.call.get());
}

std::vector<Symbol> symbols_of(const Rule& rule, bool extents) {
  std::vector<Symbol> found;
  for (size_t symbol = 0; symbol < rule.body->symbol_count; ++symbol) {
    if (rule.body->is_extent[symbol] == extents) found.push_back(Symbol(symbol));
  }
  return found;
}

// The operands that a new call must take as they are. Weights can be made again to suit it.
Values data_operands(const Mutation& m, const Draft::Step& step) {
  Values held = step.operands;
  for (size_t i = 1; i < held.size(); ++i) {
    if (m.draft.source(held[i])) held[i] = kNoValue;
  }
  return held;
}

bool change_extent(Mutation& m, int64_t (*draw)(Random&)) {
  Solution before, solution;
  const auto position = m.ruled_step(before);
  if (!position) return false;
  const Rule& rule = *m.draft.steps[*position].rule;
  const std::vector<Symbol> extents = symbols_of(rule, true);
  if (extents.empty()) return false;
  Query query{.start = &before.symbols, .row = before.row};
  for (int64_t count = m.random.between(1, 2); count > 0; --count) {
    const Symbol symbol = m.random.pick(extents);
    before.symbols[symbol] = draw(m.random);
    query.held[symbol] = true;
  }
  if (!m.fit(rule, {}, query, solution)) return false;
  rewrite_same_rule(m, *position, solution);
  return true;
}

// Makes the step a call of one of the forms that `wanted` allows, on the same data.
template <typename Wanted>
bool change_form(Mutation& m, size_t position, const RuleList& forms, Wanted wanted) {
  const Draft::Step& step = m.draft.steps[position];
  const Values held = data_operands(m, step);
  Solution solution;
  int left = kCandidates;
  for (size_t i = 0, start = m.random.below(forms.size()); i < forms.size() && left > 0; ++i) {
    const Rule& rule = *forms[(start + i) % forms.size()];
    const bool takes_data = held.empty() || (!rule.slots.empty() &&
                                             rule.slots[0].extents.size() == step.fitted[0].rank());
    if (&rule == step.rule || !takes_data || !wanted(rule)) continue;
    --left;
    if (!m.fit(rule, step.operands, {}, solution) && !m.fit(rule, held, {}, solution)) continue;
    m.rewrite(position, rule, solution, step.operands);
    return true;
  }
  return false;
}

bool change_rank_of_factory(Mutation& m, size_t position, const RuleList& forms) {
  const Values& results = m.draft.steps[position].results;
  if (results.empty()) return false;
  const size_t rank = m.random.below(m.draft.type(results[0]).rank() + 2);
  return change_form(m, position, forms, [&](const Rule& rule) {
    return rule.slots.empty() && !rule.outputs.empty() && rule.outputs[0].extents.size() == rank;
  });
}

// Missing values of a step's options come first. Other values get half of the draws that are left.
bool change_options(Mutation& m) {
  const auto position = m.any_step();
  if (!position) return false;
  Draft::Step& step = m.draft.steps[*position];
  const size_t count = m.random.between(1, 3);
  return choose_missing_options(m, m.diversity, step, count) ||
         (m.random.chance(0.5) && choose_any_options(m, step, count));
}

template <typename Wanted>
bool change_spelling(Mutation& m, Wanted wanted) {
  const auto position = m.any_step();
  if (!position) return false;
  auto spellings = m.rules.spellings(m.rules.api(m.draft.steps[*position].call->name()).stem);
  m.random.shuffle(spellings);
  return std::ranges::any_of(spellings, [&](const Api* api) {
    return api->traits & kWrites && change_form(m, *position, api->rules, wanted);
  });
}

}  // namespace

bool change_dtype(Mutation& m) {
  Solution solution;
  const auto position = m.ruled_step(solution);
  if (!position) return false;
  const Rule& rule = *m.draft.steps[*position].rule;
  const DTypeTable& table = *rule.dtypes;
  if (table.size() < 2 || table.input_count() == 0) return false;
  const DType dtype =
      m.prefer([&] { return table.input(m.random.below(table.size()), 0); },
               [&](DType drawn) { return m.diversity.wants_dtype(rule.api(), drawn) > 0; });
  const Assignment symbols = solution.symbols;
  if (!m.fit(rule, {}, {.start = &symbols, .preferred = dtype}, solution)) return false;
  rewrite_same_rule(m, *position, solution);
  return true;
}

bool change_rank(Mutation& m) {
  auto position = m.any_step();
  if (!position) return false;
  const Draft::Step& step = m.draft.steps[*position];
  const RuleList& forms = m.rules.api(step.call->name()).rules;
  if (forms.empty()) return false;
  if (step.operands.empty()) return change_rank_of_factory(m, *position, forms);
  const auto differs = [&](const Rule* rule) {
    return !rule->slots.empty() && rule->slots[0].extents.size() != step.fitted[0].rank();
  };
  const Rule* rule =
      m.prefer([&] { return m.prefer([&] { return m.random.pick(forms); }, differs); },
               [&](const Rule* drawn) {
                 return differs(drawn) &&
                        m.diversity.wants_rank(drawn->api(), drawn->slots[0].extents.size()) > 0;
               });
  Solution solution;
  if (!differs(rule) || !m.fit(*rule, {}, {.preferred = step.fitted[0].dtype}, solution))
    return false;
  m.rewrite(*position, *rule, solution, step.operands);
  return true;
}

bool change_shape(Mutation& m) { return change_extent(m, draw_extent); }
bool use_boundary_extent(Mutation& m) { return change_extent(m, draw_boundary_extent); }

bool change_parameter(Mutation& m) {
  if (change_options(m)) return true;
  Solution before;
  auto position = m.ruled_step(before);
  const bool has_parameters = position && [&](const Rule& rule) {
    return !rule.body->reals.empty() || rule.body->symbol_count > rule.body->is_extent.count();
  }(*m.draft.steps[*position].rule);
  // Booleans, strings and optional arguments differ between forms, not within one.
  if (!has_parameters || m.random.chance(0.4)) {
    position = m.any_step();
    if (!position) return false;
    const RuleList& forms = m.rules.api(m.draft.steps[*position].call->name()).rules;
    const auto is_missing = [&](const Rule& rule) {
      return m.diversity.wants_settings(*rule.pattern) > 0;
    };
    // Looking through the forms costs more than the rest of the mutation, so it is not always done.
    return (m.random.chance(0.25) && change_form(m, *position, forms, is_missing)) ||
           change_form(m, *position, forms, [](const Rule&) { return true; });
  }
  const Draft::Step step = m.draft.steps[*position];
  const Rule& rule = *step.rule;
  const std::vector<Symbol> attributes = symbols_of(rule, false);
  const Values held = data_operands(m, step);
  const auto redraw = [&]() -> std::optional<Solution> {
    Assignment start = before.symbols;
    for (int64_t count = m.random.between(1, 3); count > 0 && !attributes.empty(); --count) {
      int64_t& value = start[m.random.pick(attributes)];
      value = draw_attribute(std::clamp<int64_t>(value, -kMaxFootprint, kMaxFootprint), m.random);
    }
    Solution solution;
    if (!m.fit(rule, held, {.start = &start, .row = before.row}, solution)) return std::nullopt;
    return solution;
  };
  std::optional<Solution> solution = redraw();
  if (!solution || !m.diversity.wants_settings(*rule.call(*solution, m.random, step.call.get()))) {
    if (const auto second = redraw()) solution = second;
  }
  if (!solution) return false;
  const bool keep_floats = !attributes.empty() && m.random.chance(0.5);
  m.rewrite(*position, rule, *solution, step.operands, keep_floats ? step.call.get() : nullptr);
  return true;
}

bool replace_operator(Mutation& m) {
  auto position = m.any_step();
  if (!position || m.draft.steps[*position].operands.empty()) return false;
  Values operands = m.draft.steps[*position].operands;
  const auto socket = m.rules.draw_socket(m.draft.type(operands[0]), m.random);
  if (!socket) return false;
  const Rule& rule = *socket->rule;
  operands.resize(rule.slots.size(), kNoValue);
  std::swap(operands[0], operands[socket->slot]);
  Solution solution;
  if (!m.fit(rule, operands, {}, solution)) {
    const ValueId data = operands[socket->slot];
    std::ranges::fill(operands, kNoValue);
    operands[socket->slot] = data;
    if (!m.fit(rule, operands, {}, solution)) return false;
  }
  m.rewrite(*position, rule, solution, operands);
  return true;
}

bool make_in_place(Mutation& m) {
  return change_spelling(
      m, [](const Rule& rule) { return !rule.slots.empty() && rule.slots[0].traits & kWrites; });
}

bool use_out_argument(Mutation& m) {
  const Atom out = m.idioms.out_keyword;
  if (!out) return false;
  if (change_spelling(m, [&](const Rule& rule) { return rule.pattern->keyword(out); })) return true;
  // No rule knows such a form, so the library decides. It resizes an empty `out` itself.
  const auto position = m.any_step();
  if (!position) return false;
  Draft::Step& step = m.draft.steps[m.draft.keep_ancestors(*position)];
  if (step.results.empty() || step.call->is_layer() || step.call->keyword(out)) return false;
  Tokens argument(step.results.size(), Token::of(Kind::Tensor));
  if (argument.size() > 1)
    argument.insert(argument.begin(), Token::of(Kind::Tuple, int64_t(argument.size())));
  argument[0].key = out;
  m.draft.drop_gradients();
  const bool empty = m.random.chance(0.3);
  for (ValueId result : step.results) {
    TensorType type = m.draft.type(result);
    if (!type.known()) return false;
    if (empty) type.shape = {}, type.shape.append(0);
    step.operands.push_back(m.fresh(type));
  }
  step.call = make_call(step.call->name(), step.call->with(argument));
  if (!m.accept(step)) m.forget(step);
  return true;
}

}  // namespace neuri

#include "shrink/profile.h"

namespace neuri {
namespace {

// Kernels, strides, paddings and axes stay below this, and widths seldom do.
constexpr int64_t kLargestStructural = 16;

// The layer with its own initial weights in place of those that it binds.
Draft::Step unbound(Draft::Step step) {
  if (!step.call->is_layer()) return step;
  Tokens tokens = step.call->tokens();
  const size_t state = end_of(tokens, 0);
  for (size_t i = state + 1; i < end_of(tokens, state);) {
    if (tokens[i].kind != Kind::Tensor) {
      i = end_of(tokens, i);
      continue;
    }
    step.operands.erase(step.operands.begin() + Call(step.call->name(), tokens).tensors_before(i));
    tokens.erase(tokens.begin() + i);
    --tokens[state].number;
  }
  step.call = make_call(step.call->name(), std::move(tokens));
  return step;
}

// Values do not matter here, since an operand that needs certain ones gets a source of its own.
bool find_rule(const Draft& model, const Draft::Step& step, const Rules& rules, Pattern& pattern) {
  const std::vector<Operand> operands = model.operands(step);
  if (!std::ranges::all_of(operands, [](const Operand& o) { return o.type->known(); }))
    return false;
  for (const Rule* rule : rules.of_form(*step.call, operands)) {
    if (!rule->is_record() && rule->accepts_types(*step.call, operands, pattern.solution))
      return pattern.rule = rule, true;
  }
  return false;
}

// A width is an extent of the data or of an output, a weight's extent that must agree with one, or
// any large number.
std::bitset<kMaxSymbols> structural_symbols(const Pattern& pattern) {
  const RuleBody& body = *pattern.rule->body;
  const Assignment& values = pattern.solution.symbols;
  std::bitset<kMaxSymbols> held;
  for (size_t symbol = 0; symbol < body.symbol_count; ++symbol)
    held[symbol] = std::abs(values[symbol]) <= kLargestStructural;
  for (size_t slot : pattern.data) {
    for (int32_t extent : body.slots[slot].extents) {
      if (extent < 0) held[~extent] = false;
    }
  }
  for (const Output& output : body.outputs) {
    for (ExprId extent : output.extents) {
      const Expressions::Term& term = body.expressions[extent];
      if (term.op == Op::Variable) held[term.number] = false;
    }
  }
  for (const Constraint& constraint : body.constraints) {
    if (body.expressions[constraint.expression].op != Op::Equal) continue;
    for (Symbol symbol : constraint.symbols) {
      if (body.is_extent[symbol] && values[symbol] > 1) held[symbol] = false;
    }
  }
  return held;
}

// Without a rule, only the large numbers are known to be widths.
uint64_t small_numbers(const Draft& model, const Draft::Step& step, const Pattern& pattern) {
  uint64_t hash = 0;
  const auto add = [&](int64_t number) {
    hash = mix(hash, std::min(number, kLargestStructural + 1));
  };
  for (const Token& token : step.call->tokens()) {
    token.kind == Kind::Int ? add(token.number) : void(hash = mix(hash, token.number));
  }
  for (size_t slot = 0; slot < step.operands.size(); ++slot) {
    if (!std::ranges::count(pattern.data, slot))
      std::ranges::for_each(model.type(step.operands[slot]).shape, add);
  }
  return hash;
}

uint64_t configuration_of(const Draft& model, const Draft::Step& step, const Pattern& pattern) {
  uint64_t hash = mix(step.options ? step.options->hash() : 0, step.call->form());
  if (!pattern.rule) return mix(hash, small_numbers(model, step, pattern));
  const Tokens &symbols = pattern.rule->pattern->tokens(), &tokens = step.call->tokens();
  for (size_t i = 0; i < tokens.size(); ++i) {
    const bool is_symbol = symbols[i].symbolic && symbols[i].kind == Kind::Int;
    if (!is_symbol || pattern.held[symbols[i].number]) hash = mix(hash, i, tokens[i].number);
  }
  for (const Slot& slot : pattern.rule->slots) {
    for (int32_t extent : slot.extents) {
      if (extent < 0 && pattern.held[~extent]) hash = mix(hash, pattern.solution.symbols[~extent]);
    }
  }
  return hash;
}

Pattern pattern_of(Draft& model, size_t position, const Rules& rules) {
  Pattern pattern{position, 0, 0};
  Draft::Step& step = model.steps[position];
  if (!find_rule(model, step, rules, pattern)) {
    const Draft::Step plain = unbound(step);
    if (find_rule(model, plain, rules, pattern)) step = plain;
  }
  for (size_t slot = 0; slot < step.operands.size(); ++slot) {
    const Source* source = model.source(step.operands[slot]);
    if (!source || source->role == Role::Input) pattern.data.push_back(slot);
  }
  if (pattern.rule) pattern.held = structural_symbols(pattern);
  pattern.configuration = configuration_of(model, step, pattern);
  return pattern;
}

}  // namespace

std::array<std::pair<Aspect, uint64_t>, 3> input_items(const TensorType& input) {
  return {{{kRanks, input.rank()},
           {kDTypes, uint64_t(input.dtype)},
           {kShapes, TensorType{DType::Unknown, input.shape}.hash()}}};
}

Profile::Profile(const Graph& graph, const Rules& rules) : model(graph, rules) {
  std::unordered_map<Atom, size_t, AtomHash> type_numbers;
  std::map<uint64_t, size_t> pattern_numbers;
  std::map<std::pair<size_t, size_t>, Joint> smallest;
  const auto size_of = [&](size_t position, size_t slot) {
    return model.type(model.steps[position].operands[slot]).shape.footprint();
  };
  for (size_t position = 0; position < model.steps.size(); ++position) {
    Pattern pattern = pattern_of(model, position, rules);
    const Draft::Step& step = model.steps[position];
    const size_t type = pattern.type =
        type_numbers.try_emplace(step.call->name(), types.size()).first->second;
    types.resize(type_numbers.size());
    auto& items = types[type].items;
    items[kConfigurations].insert(pattern.configuration);
    if (!step.operands.empty() && model.type(step.operands[0]).known()) {
      for (const auto& [aspect, item] : input_items(model.type(step.operands[0])))
        items[aspect].insert(item);
    }

    uint64_t key = pattern.rule ? mix(pattern.configuration, rules.index_of(*pattern.rule),
                                      pattern.solution.row)
                                : position;
    for (size_t slot : pattern.data) key = mix(key, slot);
    const auto [entry, is_new] = pattern_numbers.try_emplace(key, patterns.size());
    pattern_at.push_back(entry->second);
    for (size_t slot : pattern.data) {
      const size_t birth = model.birth(step.operands[slot]);
      if (!birth) continue;
      const Joint joint{pattern_at[birth - 1], entry->second, slot, position};
      const size_t producer = patterns[joint.producer].type;
      items[kPairs].insert(producer);
      Joint& best = smallest.try_emplace({producer, type}, joint).first->second;
      if (size_of(position, slot) < size_of(best.position, best.slot)) best = joint;
    }
    if (is_new) patterns.push_back(std::move(pattern));
  }
  for (const auto& [pair, joint] : smallest) joints.push_back(joint);
}

}  // namespace neuri

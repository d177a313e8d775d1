#include "mutate/editor.h"

#include "generate/instance.h"
#include "ir/words.h"

namespace neuri {
namespace {

// How many of an API's forms are solved before giving up; most failures cost a whole search.
constexpr int kFormsTried = 4;

bool ranks_fit(const Rule& rule, const Draft& draft, const Editor::Values& operands) {
  if (rule.slots.size() < operands.size()) return false;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i] != kNoValue && draft.type(operands[i]).rank() != rule.slots[i].extents.size())
      return false;
  }
  return true;
}

// The shape at another rank, with as many elements.
Shape at_rank(const Shape& shape, size_t rank) {
  Shape changed;
  while (changed.size() + shape.size() < rank) changed.append(1);
  const size_t merged = shape.size() > rank ? shape.size() - rank : 0;
  int64_t leading = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    leading = std::min(leading * shape[axis], Shape::kMaxExtent);
    if (axis >= merged) changed.append(std::exchange(leading, 1));
  }
  return changed;
}

}  // namespace

CallPtr for_any_shape(const CallPtr& recipe) {
  if (recipe->name() == words::file) return flat_call(words::normal, {});
  if (recipe->name() != words::literal) return recipe;
  double low = INFINITY, high = -INFINITY;
  bool whole = true;
  for (const Token& token : std::span(recipe->tokens()).subspan(1)) {
    if (token.key) continue;
    whole &= token.kind != Kind::Float;
    low = std::min(low, token.real()), high = std::max(high, token.real());
  }
  constexpr double kLargestExact = 0x1p53;
  if (!(low <= high) || low < -kLargestExact || high > kLargestExact)
    return flat_call(words::normal, {});
  if (!whole) return flat_call(words::uniform, {Token::of_real(low), Token::of_real(high)});
  return flat_call(words::integers,
                   {Token::of(Kind::Int, int64_t(low)), Token::of(Kind::Int, int64_t(high) + 1)});
}

ValueId Editor::fresh(const TensorType& type, ValueId like) {
  const Source* model = like == kNoValue ? nullptr : draft.source(like);
  Source source{.type = type};
  if (model) {
    const bool same_shape = model->type.shape == type.shape;
    source.role = model->role;
    source.recipe = same_shape && model->recipe->name() != words::file
                        ? model->recipe
                        : for_any_shape(model->recipe);
    // Kernels differ by layout and memory format, and each has its own cases of shapes.
    source.layout = model->layout;
    if (same_shape) {
      source.strides = model->strides, source.offset = model->offset;
    } else if (type.rank() > 0 && model->strides.size() == type.rank() &&
               type.shape.footprint() <= 4 * kMaxFootprint) {
      const int64_t step = std::ranges::min(model->strides);
      if (step == 1 || step == 2) source.strides = strides_like(model->strides, type.shape);
    }
  } else {
    source.recipe = default_recipe(random);
  }
  source.grad = is_inexact(type.dtype) && (model ? model->grad : draft.differentiates());
  return draft.add_source(std::move(source));
}

ValueId Editor::for_slot(const Rule& rule, size_t slot, const Solution& solution, ValueId like) {
  const ValueId value = fresh(rule.operand_type(slot, solution), like);
  Source& source = *draft.source(value);
  const Slot& wanted = rule.slots[slot];
  if (wanted.domain && (like == kNoValue || !rule.values_suit(slot, solution, &source))) {
    source.recipe = rule.recipe(slot, solution, random);
  }
  if (like == kNoValue && slot > 0 && !(wanted.traits & kWrites)) {
    source.role = random.one_of(
        {Role::Input, Role::Input, Role::Input, Role::Weight, Role::Weight, Role::Const});
  }
  source.grad &= takes_grad(wanted, source.type.dtype) && rule.dtypes->grad(solution.row);
  return value;
}

bool Editor::fit(const Rule& rule, const Values& operands, Query query, Solution& solution) const {
  std::array<const TensorType*, kMaxColumns> types;
  const size_t count = std::min(operands.size(), rule.slots.size());
  for (size_t i = 0; i < count; ++i) {
    const bool open = operands[i] == kNoValue || rule.slots[i].domain.required;
    types[i] = open ? nullptr : &draft.type(operands[i]);
    if (types[i] && !types[i]->known()) return false;
  }
  query.operands = std::span(types.data(), count);
  return solve(rule, query, random, solution);
}

void Editor::adopt(Step& step, const Rule& rule, const Solution& solution) {
  std::vector<TensorType> outputs;
  rule.output_types(solution, outputs);
  draft.set_results(step, outputs);
  step.fitted = draft.operand_types(step);
  step.rule = &rule;
  step.row = solution.row;
}

Editor::Step& Editor::place(size_t position, const Rule& rule, const Solution& solution,
                            Values operands) {
  operands.resize(rule.slots.size(), kNoValue);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i] == kNoValue || rule.slots[i].domain.required) {
      operands[i] = for_slot(rule, i, solution, kNoValue);
    }
  }
  Step& step = *draft.steps.insert(draft.steps.begin() + position,
                                   {rule.call(solution, random), std::move(operands)});
  adopt(step, rule, solution);
  return step;
}

void Editor::rewrite(size_t& position, const Rule& rule, const Solution& solution, Values operands,
                     const Call* previous) {
  operands.resize(rule.slots.size(), kNoValue);
  for (size_t i = 0; i < operands.size(); ++i) {
    ValueId& value = operands[i];
    const TensorType wanted = rule.operand_type(i, solution);
    const Source* source = value == kNoValue ? nullptr : draft.source(value);
    if (value != kNoValue && draft.type(value) == wanted && rule.values_suit(i, solution, source))
      continue;
    const bool adaptable = value != kNoValue && !source && !rule.slots[i].domain.required;
    value = adaptable ? adapt(position, value, wanted)
                      : for_slot(rule, i, solution, source ? value : kNoValue);
  }
  Step& step = draft.steps[position];
  step.call = rule.call(solution, random, previous);
  step.operands = std::move(operands);
  adopt(step, rule, solution);
}

ValueId Editor::apply(const std::vector<Atom>& apis, size_t& position, const Values& operands,
                      const TensorType* output) {
  if (apis.empty()) return kNoValue;
  // Family rules come first, since theirs are the plain forms.
  RuleList forms[2];
  for (const Rule* rule : rules.api(random.pick(apis)).rules) {
    if (rule->outputs.empty() || !ranks_fit(*rule, draft, operands)) continue;
    if (output && rule->outputs[0].extents.size() != output->rank()) continue;
    forms[rule->grade != Grade::Family].push_back(rule);
  }
  Solution solution;
  for (RuleList& candidates : forms) {
    random.shuffle(candidates);
    candidates.resize(std::min<size_t>(candidates.size(), 2 * kFormsTried));
    for (const Rule* rule : candidates) {
      if (fit(*rule, operands, {.output = output}, solution)) {
        return place(position++, *rule, solution, operands).results[0];
      }
    }
  }
  return kNoValue;
}

ValueId Editor::convert(const std::vector<Atom>& apis, size_t& position, ValueId value,
                        TensorType type) {
  if (value == kNoValue || draft.type(value) == type) return value;
  return apply(apis, position, {value}, &type);
}

ValueId Editor::adapt(size_t& position, ValueId value, TensorType type) {
  const TensorType given = draft.type(value);
  const bool same_size = given.shape.elements() == type.shape.elements();
  if (!given.known() || draft.source(value) || (type.rank() == 0 && !same_size))
    return fresh(type, value);
  value = convert(idioms.cast, position, value, {type.dtype, given.shape});
  if (!same_size && idioms.resize.empty()) {
    value = project(position, value, type);
  } else {
    const Shape shape = same_size ? type.shape : at_rank(given.shape, type.rank());
    value = convert(idioms.reshape, position, value, {type.dtype, shape});
    value = convert(idioms.resize, position, value, type);
  }
  return value == kNoValue ? fresh(type) : value;
}

ValueId Editor::project(size_t& position, ValueId value, TensorType type) {
  if (value == kNoValue || idioms.project.empty()) return kNoValue;
  const Shape given = draft.type(value).shape;
  if (given.empty() || type.shape.empty() || given[0] != type.shape[0] || given[0] == 0)
    return kNoValue;
  const auto flat = [&](const Shape& shape) {
    TensorType matrix{type.dtype, {}};
    matrix.shape.append(shape[0]);
    matrix.shape.append(shape.elements() / shape[0]);
    return matrix;
  };
  const TensorType from = flat(given), to = flat(type.shape);
  if (from != to) {
    // A layer's own weights are no operands, so the solver does not bound them.
    if (int64_t(from.shape[1]) * to.shape[1] > 4 * kMaxFootprint) return kNoValue;
    value = convert(idioms.project, position, convert(idioms.reshape, position, value, from), to);
  }
  return convert(idioms.reshape, position, value, type);
}

Editor::Step* Editor::consume(const Socket& socket, ValueId value, size_t position) {
  const Rule& rule = *socket.rule;
  Values operands(rule.slots.size(), kNoValue);
  operands[socket.slot] = value;
  Solution solution;
  if (rule.slots.size() > 1 && random.chance(0.5)) {
    const Values earlier = draft.readable(position);
    Values shared = operands;
    for (size_t i = 0; i < shared.size() && !earlier.empty(); ++i) {
      const ValueId other = random.pick(earlier);
      if (i != socket.slot && draft.type(other).rank() == rule.slots[i].extents.size())
        shared[i] = other;
    }
    if (shared != operands && fit(rule, shared, {}, solution))
      return &place(position, rule, solution, shared);
  }
  return fit(rule, operands, {}, solution) ? &place(position, rule, solution, operands) : nullptr;
}

bool Editor::produce(const Rule& rule, ValueId source) {
  Solution solution;
  if (!fit(rule, {}, {.output = &draft.type(source)}, solution)) return false;
  draft.redirect(source, place(0, rule, solution, {}).results[0], 1);
  return true;
}

bool Editor::recover(const Step& step, Solution& solution) const {
  if (!step.has_rule()) return false;
  std::array<Operand, kMaxColumns> operands;
  for (size_t i = 0; i < step.fitted.size(); ++i) operands[i] = {&step.fitted[i], nullptr};
  return step.rule->accepts_types(*step.call, std::span(operands.data(), step.fitted.size()),
                                  solution);
}

bool Editor::accept(Step& step) {
  Solution solution;
  const std::vector<Operand> operands = draft.operands(step);
  const bool still = step.has_rule() && step.rule->pattern->form() == step.call->form() &&
                     step.rule->accepts(*step.call, operands, solution);
  const Rule* rule = still ? step.rule : rules.accepting(*step.call, operands, solution);
  std::vector<TensorType> outputs;
  if (!rule || !rule->output_types(solution, outputs)) return false;
  // Broadcasting can multiply sizes without bound.
  const auto too_large = [](const TensorType& type) {
    return type.shape.footprint() > 4 * kMaxFootprint;
  };
  if (std::ranges::any_of(outputs, too_large) && std::ranges::none_of(step.fitted, too_large))
    return false;
  adopt(step, *rule, solution);
  return true;
}

bool Editor::refit(size_t& position) {
  const Step& step = draft.steps[position];
  Values held = step.operands;
  for (size_t i = 0; i < held.size(); ++i) {
    if (draft.source(held[i]) && draft.type(held[i]) == step.fitted[i]) held[i] = kNoValue;
  }
  Solution before, solution;
  if (recover(step, before) && fit(*step.rule, held, {.start = &before.symbols}, solution)) {
    const CallPtr previous = step.call;
    rewrite(position, *step.rule, solution, step.operands, previous.get());
    return true;
  }
  const RuleList& forms = rules.api(step.call->name()).rules;
  int left = kFormsTried;
  for (size_t i = 0, start = random.below(forms.size()); i < forms.size() && left > 0; ++i) {
    const Rule& rule = *forms[(start + i) % forms.size()];
    if (rule.slots.size() != held.size() || !ranks_fit(rule, draft, held)) continue;
    --left;
    if (!fit(rule, held, {}, solution)) continue;
    rewrite(position, rule, solution, step.operands);
    return true;
  }
  return false;
}

void Editor::forget(Step& step) {
  step.rule = nullptr;
  step.fitted = draft.operand_types(step);
  for (ValueId value : step.results) draft.values[value].type = {};
}

bool Editor::settle(bool restore) {
  for (size_t position = 0; position < draft.steps.size(); ++position) {
    if (!draft.is_stale(draft.steps[position])) continue;
    if (!restore && (accept(draft.steps[position]) || refit(position))) continue;
    for (size_t i = 0; i < draft.steps[position].operands.size(); ++i) {
      const ValueId value = draft.steps[position].operands[i];
      const TensorType wanted = draft.steps[position].fitted[i];
      if (draft.type(value) == wanted) continue;
      if (!wanted.known()) return false;
      const ValueId adapted = adapt(position, value, wanted);
      draft.steps[position].operands[i] = adapted;
    }
  }
  return true;
}

}  // namespace neuri

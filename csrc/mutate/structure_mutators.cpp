#include "ir/words.h"
#include "mutate/mutation.h"

namespace neuri {
namespace {

using Values = Editor::Values;

Atom producer_of(const Draft& draft, ValueId value) {
  const size_t birth = draft.birth(value);
  return birth ? draft.steps[birth - 1].call->name() : Atom();
}

// Later readers of `value` read the result of the step at `position` in its place.
void interpose(Mutation& m, ValueId value, size_t position) {
  const Values& results = m.draft.steps[position].results;
  if (!results.empty() && m.draft.type(results[0]).known())
    m.draft.redirect(value, results[0], position + 1);
}

Draft::Step copy_of(Draft& draft, const Draft::Step& original,
                    std::span<const TensorType> outputs) {
  Draft::Step step = original;
  step.results.clear();
  draft.set_results(step, outputs);
  return step;
}

std::vector<TensorType> result_types(const Draft& draft, const Draft::Step& step) {
  std::vector<TensorType> types;
  for (ValueId value : step.results)
    types.push_back(draft.values[value].unstable ? TensorType{} : draft.type(value));
  return types;
}

}  // namespace

bool insert_operator(Mutation& m) {
  const ValueId value = m.any_value();
  if (value == kNoValue) return false;
  const Atom producer = producer_of(m.draft, value);
  // An unseen operator first, then an unseen pair, then any.
  std::optional<Socket> best;
  for (int i = 0, best_novelty = -1; i < kCandidates && best_novelty < 2; ++i) {
    const auto socket = m.rules.draw_socket(m.draft.type(value), m.random);
    if (!socket) break;
    const Atom api = socket->rule->api();
    const int novelty = !m.diversity.has_api(api) ? 2 : m.diversity.wants_pair(producer, api) > 0;
    if (novelty > best_novelty) best = socket, best_novelty = novelty;
  }
  const size_t position = m.draft.birth(value);
  Draft::Step* step = best ? m.consume(*best, value, position) : nullptr;
  if (!step) return false;
  choose_missing_options(m, m.diversity, *step);
  if (m.random.chance(0.75)) interpose(m, value, position);
  return true;
}

bool merge_tensors(Mutation& m) {
  Values others = m.draft.readable(m.draft.steps.size());
  const ValueId first = m.one_of(others);
  if (first == kNoValue) return false;
  const TensorType type = m.draft.type(first);
  std::erase_if(others, [&](ValueId other) {
    return other == first || m.draft.type(other).shape != type.shape;
  });
  const ValueId second = others.empty() ? first : m.random.pick(others);
  const size_t position = std::max(m.draft.birth(first), m.draft.birth(second));
  if (!m.idioms.merge.empty() && m.random.chance(0.5)) {
    size_t after = position;
    if (m.apply(m.idioms.merge, after, {first, second}) == kNoValue) return false;
    interpose(m, m.draft.birth(first) == position ? first : second, position);
    return true;
  }
  Solution solution;
  // About a third of the sockets belong to operators with two such operands.
  for (int i = 0; i < 3 * kCandidates; ++i) {
    const auto socket = m.rules.draw_socket(type, m.random);
    if (!socket) break;
    const Rule& rule = *socket->rule;
    if (rule.slots.size() < 2 || rule.slots[0].domain.required || rule.slots[1].domain.required)
      continue;
    if (!m.fit(rule, {first, second}, {}, solution)) continue;
    m.place(position, rule, solution, {first, second});
    interpose(m, m.draft.birth(first) == position ? first : second, position);
    return true;
  }
  return false;
}

bool connect_operators(Mutation& m) {
  if (m.draft.steps.empty()) return false;
  const Values values = m.draft.readable(m.draft.steps.size());
  const auto [value, original] =
      m.prefer([&] { return std::pair(m.one_of(values), *m.any_step()); },
               [&](const auto& drawn) {
                 return m.diversity.wants_pair(producer_of(m.draft, drawn.first),
                                               m.draft.steps[drawn.second].call->name()) > 0;
               });
  const Draft::Step& model = m.draft.steps[original];
  if (value == kNoValue || model.operands.empty() || model.operands[0] == value) return false;
  Draft::Step step = copy_of(m.draft, model, result_types(m.draft, model));
  step.operands[0] = value;
  m.draft.steps.push_back(std::move(step));
  return true;
}

bool delete_operator(Mutation& m) {
  if (m.draft.steps.size() < 2) return false;
  const size_t position = *m.any_step();
  const Draft::Step step = std::move(m.draft.steps[position]);
  m.draft.steps.erase(m.draft.steps.begin() + position);
  for (ValueId result : step.results) {
    const TensorType type = m.draft.type(result);
    if (step.operands.empty() && !type.known()) return false;
    m.draft.redirect(result, step.operands.empty() ? m.fresh(type) : step.operands[0], position);
  }
  return true;
}

// Keeps the last few steps that lead to one step. What they read from the rest becomes sources.
bool crop_graph(Mutation& m) {
  if (m.draft.steps.size() < 3) return false;
  // The later of two draws, since an early step has little before it.
  const size_t first = *m.any_step(), second = *m.any_step();
  m.draft.keep_ancestors(std::max(first, second));
  std::vector<Draft::Step>& steps = m.draft.steps;
  // Long enough for the patterns that compilers fuse, such as attention.
  constexpr int64_t kLongestPiece = 8;
  const size_t dropped =
      steps.size() - std::min<size_t>(steps.size(), m.random.between(2, kLongestPiece));
  for (size_t i = 0; i < dropped; ++i) {
    for (ValueId result : steps[i].results) {
      const TensorType type = m.draft.type(result);
      if (!type.known() || type.shape.footprint() > 4 * kMaxFootprint) return false;
      m.draft.redirect(result, m.fresh(type), dropped);
    }
  }
  steps.erase(steps.begin(), steps.begin() + dropped);
  return true;
}

bool splice_donor(Mutation& m) {
  const ValueId joint = m.any_value();
  if (joint == kNoValue || m.donor.nodes.empty()) return false;
  const Draft donor(m.donor, m.rules);
  constexpr int64_t kLongestPiece = 6;
  const size_t begin = m.random.below(donor.steps.size());
  const size_t end =
      std::min<size_t>(donor.steps.size(), begin + m.random.between(1, kLongestPiece));
  if (donor.steps[begin].operands.empty()) return false;
  Values ours(donor.values.size(), kNoValue);
  ours[donor.steps[begin].operands[0]] = joint;
  size_t position = m.draft.birth(joint);
  for (size_t i = begin; i < end; ++i) {
    const Draft::Step& original = donor.steps[i];
    Draft::Step step = copy_of(m.draft, original, result_types(donor, original));
    for (ValueId& value : step.operands) {
      if (ours[value] == kNoValue) {
        if (!donor.type(value).known()) return false;
        const Source* source = donor.source(value);
        ours[value] = source ? m.draft.add_source(*source) : m.fresh(donor.type(value));
        m.draft.source(ours[value])->grad &= m.draft.differentiates();
      }
      value = ours[value];
    }
    for (size_t k = 0; k < step.results.size(); ++k) ours[original.results[k]] = step.results[k];
    m.draft.steps.insert(m.draft.steps.begin() + position++, std::move(step));
  }
  if (m.random.chance(0.5)) interpose(m, joint, position - 1);
  return true;
}

// Only one reader of a shared tensor changes, as in FlowMuT.
bool rewire_operand(Mutation& m) {
  const auto position = m.any_step();
  if (!position || m.draft.steps[*position].operands.empty()) return false;
  Values& operands = m.draft.steps[*position].operands;
  ValueId& operand = operands[m.random.below(operands.size())];
  Values others = m.draft.readable(*position);
  std::erase_if(others, [&](ValueId other) {
    return other == operand || m.draft.type(other).rank() != m.draft.type(operand).rank();
  });
  if (others.empty()) return false;
  operand = m.random.pick(others);
  return true;
}

bool swap_operands(Mutation& m) {
  const auto position = m.any_step();
  if (!position || m.draft.steps[*position].operands.size() < 2) return false;
  Values& operands = m.draft.steps[*position].operands;
  const size_t first = m.random.below(operands.size() - 1);
  std::swap(operands[first], operands[m.random.between(first + 1, operands.size() - 1)]);
  return true;
}

// A fusion must then keep a tensor that it would rather do without.
bool expose_tensor(Mutation& m) {
  Values hidden = m.draft.readable(m.draft.steps.size());
  std::erase_if(hidden, [&](ValueId value) {
    return m.draft.source(value) || std::ranges::count(m.draft.returns, value);
  });
  if (hidden.empty()) return false;
  m.draft.returns.push_back(m.random.pick(hidden));
  return true;
}

bool inject_special_value(Mutation& m) {
  const ValueId value = m.any_value();
  if (value == kNoValue) return false;
  const TensorType type = m.draft.type(value);
  const double special =
      is_inexact(type.dtype) ? m.random.one_of<double>({NAN, INFINITY, -INFINITY, 0}) : 0;
  size_t position = m.draft.birth(value);
  const auto multiplies = [&](const Shape& shape) {
    const ValueId factor =
        m.draft.add_source({.role = Role::Const,
                            .type = {type.dtype, shape},
                            .recipe = flat_call(words::full, {Token::of_real(special)})});
    return m.apply(m.idioms.multiply, position, {value, factor}) != kNoValue;
  };
  if (!multiplies({}) && !multiplies(type.shape)) return false;
  interpose(m, value, position - 1);
  return true;
}

bool make_constant(Mutation& m) {
  const ValueId value = m.any_source();
  if (value == kNoValue) return false;
  const TensorType type = m.draft.type(value);
  if (m.random.chance(0.3)) {
    Source& source = *m.draft.source(value);
    source.role = Role::Const;
    source.grad = false;
    return true;
  }
  // A factory of the *_like kind takes its shape from a tensor of the graph.
  size_t position = 0;
  Values models = m.draft.used_sources();
  std::erase_if(models, [&](ValueId other) { return m.draft.type(other).shape != type.shape; });
  ValueId made = m.apply(m.idioms.constant, position, {m.random.pick(models)}, &type);
  if (made == kNoValue) made = m.apply(m.idioms.constant, position, {}, &type);
  if (made == kNoValue) return false;
  m.draft.redirect(value, made, position);
  return true;
}

}  // namespace neuri

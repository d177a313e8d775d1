#include "mutate/mutation.h"

namespace neuri {
namespace {

using Values = Editor::Values;

// Data moves between two like parts of the base, by way of a copy that a compiler must not take for
// needless. Parts of over half its size are preferred, as those overlap.
bool move_within(Mutation& m, size_t position, ValueId base) {
  const Draft before = m.draft;
  const int64_t whole = m.draft.type(base).shape.elements();
  for (int left = 4 * kCandidates; left-- > 0; m.draft = before) {
    size_t at = position;
    const std::vector<Atom> api = {m.random.pick(m.idioms.view)};
    const ValueId to = m.apply(api, at, {base});
    if (to == kNoValue) continue;
    const TensorType type = m.draft.type(to);
    const int64_t part = type.shape.elements();
    if (left >= kCandidates && (part == whole || 2 * part <= whole)) continue;
    const ValueId from = m.apply(api, at, {base}, &type);
    const ValueId moved = from == kNoValue ? from : m.apply(m.idioms.copy, at, {from});
    if (moved == kNoValue || m.apply(m.idioms.write, at, {to, moved}) == kNoValue) continue;
    m.draft.returns.push_back(base);
    return true;
  }
  return false;
}

}  // namespace

bool write_through_view(Mutation& m) {
  ValueId base = m.any_value();
  if (base == kNoValue || m.idioms.view.empty()) return false;
  size_t position = m.random.between(m.draft.birth(base), m.draft.steps.size());
  if (m.draft.differentiates() || m.random.chance(0.25)) {
    const ValueId copy = m.apply(m.idioms.copy, position, {base});
    if (copy == kNoValue) return false;
    m.draft.values[copy].is_copy = true;
    m.draft.redirect(std::exchange(base, copy), copy, position);
  }
  if (m.random.chance(0.3)) return move_within(m, position, base);
  ValueId view = base;
  for (int64_t depth = m.random.between(0, 2); depth > 0 && view != kNoValue; --depth) {
    view = m.apply(m.idioms.view, position, {view});
  }
  if (view == kNoValue) return false;
  // What is written may be an earlier tensor, or one computed from the base itself.
  Values written = m.draft.readable(position);
  std::erase_if(written, [&](ValueId other) {
    return other == view || m.draft.type(other) != m.draft.type(view);
  });
  const bool reuse = !written.empty() && m.random.chance(0.5);
  if ((!reuse || m.apply(m.idioms.write, position, {view, m.random.pick(written)}) == kNoValue) &&
      m.apply(m.idioms.write, position, {view}) == kNoValue) {
    return false;
  }
  if (!m.draft.source(base)) m.draft.returns.push_back(base);
  return true;
}

// A compiler may build a result in its operand's storage, or copy where eager mode does not. Only a
// later write to one of the two shows either.
bool overwrite_afterwards(Mutation& m) {
  if (m.draft.steps.empty()) return false;
  const Draft::Step step = m.draft.steps.back();
  if (step.operands.empty() || step.results.empty()) return false;
  const ValueId written = m.random.chance(0.7) ? step.operands[0] : step.results[0];
  size_t position = m.draft.steps.size();
  if (!m.draft.type(written).known()) return false;
  m.draft.drop_gradients();
  if (!std::ranges::count(m.draft.returns, step.results[0]))
    m.draft.returns.push_back(step.results[0]);
  const ValueId result = m.apply(m.idioms.write, position, {written});
  if (result == kNoValue) return false;
  m.draft.values[result].discarded = true;
  return true;
}

}  // namespace neuri

#include "mutate/mutation.h"

namespace neuri {
namespace {

using Step = Draft::Step;

constexpr size_t kAll = -1;
constexpr size_t kMostModes = 3;

// Runs `edit` on one step. What follows that step is dropped, since its outputs are not known.
template <typename Edit>
bool probe(Mutation& m, Edit edit) {
  const auto position = m.any_step();
  if (!position) return false;
  Step& step = m.draft.steps[m.draft.keep_ancestors(*position)];
  if (!std::ranges::all_of(step.fitted, &TensorType::known) || !edit(step)) return false;
  if (!m.accept(step)) m.forget(step);
  return true;
}

// Some call of the same API, to borrow strings and keywords from.
const Call* relative_of(Mutation& m, const Call& call) {
  const Api& api = m.rules.api(call.name());
  const RuleList& entries = api.records.empty() ? api.rules : api.records;
  return entries.empty() ? nullptr : m.random.pick(entries)->pattern.get();
}

int64_t draw_integer(int64_t near, Random& random) {
  // Rare, because a huge argument that is accepted costs a whole time limit.
  if (random.chance(0.02)) {
    constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
    return random.one_of<int64_t>({kMax, kMax - 1, -kMax - 1, kMax / 2 + 1, 1LL << 31,
                                   (1LL << 31) - 1, -(1LL << 31), 1LL << 32});
  }
  if (random.chance(0.15)) return draw_boundary_extent(random);
  return draw_attribute(std::clamp<int64_t>(near, -kMaxFootprint, kMaxFootprint), random);
}

Token draw_float(Random& random) {
  return Token::of_real(random.one_of<double>({0, -0.0, 1, -1, 2, -2, 3, 0.5, -0.5, 1.5, 0.3, 0.99,
                                               1e-12, 7.25, 100, 1e10, INFINITY, -INFINITY, NAN}));
}

// Another value for a scalar token, usually of its kind.
Tokens draw_scalar(Mutation& m, const Call& call, const Token& old) {
  Random& random = m.random;
  Kind kind = old.kind;
  if (kind == Kind::None || random.chance(0.12)) {
    kind = random.one_of(
        {Kind::None, Kind::Bool, Kind::Int, Kind::Int, Kind::Float, Kind::Float, Kind::Complex});
  }
  switch (kind) {
    case Kind::Bool:
      return {Token::of(kind, !old.number)};
    case Kind::Int:
      return {Token::of(kind, draw_integer(old.kind == kind ? old.number : 1, random))};
    case Kind::Float:
      return {draw_float(random)};
    case Kind::DType:
      return {Token::of(kind, int64_t(m.any_dtype()))};
    case Kind::Complex:
      return {Token::of(kind, 2), draw_float(random), draw_float(random)};
    case Kind::String:
    case Kind::Name:
      break;
    default:
      return {Token::of(Kind::None)};
  }
  for (int i = 0; i < kCandidates; ++i) {
    const Call* relative = relative_of(m, call);
    for (size_t k = 0; relative && k < relative->tokens().size(); ++k) {
      const Token& token = relative->tokens()[k];
      if (token.kind == kind && token.key == old.key && token.text != old.text) return {token};
    }
  }
  return {old};
}

bool change_scalar(Mutation& m, Step& step) {
  Tokens tokens = step.call->tokens();
  std::vector<size_t> scalars;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i].kind == Kind::Complex)
      i += 2;
    else if (!is_container(tokens[i].kind) && tokens[i].kind != Kind::Tensor)
      scalars.push_back(i);
  }
  if (scalars.empty()) return false;
  const size_t index = m.random.pick(scalars);
  Tokens drawn = draw_scalar(m, *step.call, tokens[index]);
  drawn[0].key = tokens[index].key;
  tokens.insert(tokens.erase(tokens.begin() + index), drawn.begin(), drawn.end());
  step.call = make_call(step.call->name(), std::move(tokens));
  return true;
}

void erase_operands(Step& step, size_t start, size_t end) {
  step.operands.erase(step.operands.begin() + step.call->tensors_before(start),
                      step.operands.begin() + step.call->tensors_before(end));
}

// Repeats or drops the first item of a list.
bool change_length(Mutation& m, Step& step) {
  Tokens tokens = step.call->tokens();
  std::vector<size_t> lists;
  for (size_t i = step.call->last_group() + 1; i < tokens.size(); ++i) {
    const bool is_list = tokens[i].kind == Kind::List || tokens[i].kind == Kind::Tuple;
    if (is_list && tokens[i].number > 0) lists.push_back(i);
  }
  if (lists.empty()) return false;
  const size_t list = m.random.pick(lists), start = list + 1, end = end_of(tokens, start);
  if (m.random.chance(0.5)) {
    erase_operands(step, start, end);
    tokens.erase(tokens.begin() + start, tokens.begin() + end);
    --tokens[list].number;
  } else {
    const Editor::Values repeated(step.operands.begin() + step.call->tensors_before(start),
                                  step.operands.begin() + step.call->tensors_before(end));
    step.operands.insert(step.operands.begin() + step.call->tensors_before(start), repeated.begin(),
                         repeated.end());
    const auto original = step.call->tokens().begin();
    tokens.insert(tokens.begin() + start, original + start, original + end);
    ++tokens[list].number;
  }
  step.call = make_call(step.call->name(), std::move(tokens));
  return true;
}

bool drop_argument(Mutation& m, Step& step) {
  const std::vector<size_t> starts = step.call->arguments();
  if (starts.size() < 2) return false;
  size_t start = m.random.pick(starts);
  if (!step.call->tokens()[start].key) start = starts.back();
  erase_operands(step, start, end_of(step.call->tokens(), start));
  step.call = make_call(step.call->name(), step.call->without(start));
  return true;
}

bool borrow_keyword(Mutation& m, Step& step) {
  const Call* relative = relative_of(m, *step.call);
  if (!relative) return false;
  std::vector<size_t> starts = relative->arguments();
  m.random.shuffle(starts);
  for (size_t start : starts) {
    const auto argument =
        std::span(relative->tokens()).subspan(start, end_of(relative->tokens(), start) - start);
    const auto is_value = [](const Token& token) {
      return !token.symbolic && token.kind != Kind::Tensor;
    };
    if (!argument[0].key || step.call->keyword(argument[0].key) ||
        !std::ranges::all_of(argument, is_value))
      continue;
    step.call = make_call(step.call->name(), step.call->with(argument));
    return true;
  }
  return false;
}

// Gives operands the types that `change` makes of theirs: all of them, or just one.
template <typename Change>
bool retype(Mutation& m, Step& step, size_t only, Change change) {
  for (size_t i = 0; i < step.operands.size(); ++i) {
    const TensorType old = m.draft.type(step.operands[i]);
    TensorType type = old;
    if (only == kAll || only == i) change(type);
    if (type == old) continue;
    if (type.shape.footprint() > 4 * kMaxFootprint) return false;
    step.operands[i] = m.fresh(type, step.operands[i]);
  }
  return true;
}

// The shape with a new first axis, or without its first axis.
Shape with_other_rank(const Shape& shape, bool higher, int64_t extent) {
  Shape changed;
  if (higher && shape.size() < Shape::kMaxRank) changed.append(extent);
  for (size_t axis = !higher; axis < shape.size(); ++axis) changed.append(shape[axis]);
  return changed;
}

// Equal extents usually have to stay equal; at other times one axis changes alone.
bool resize_axis(Mutation& m, Step& step, const Shape& shape, size_t only, size_t axis,
                 int64_t to) {
  const size_t from_end = shape.size() - axis;
  const int32_t from = shape[axis];
  const bool everywhere = m.random.chance(0.6);
  if (everywhere && m.random.chance(0.5)) {
    Tokens tokens = step.call->tokens();
    for (Token& token : tokens) {
      if (token.kind == Kind::Int && token.number == from) token.number = to;
    }
    step.call = make_call(step.call->name(), std::move(tokens));
  }
  return retype(m, step, only, [&](TensorType& type) {
    for (size_t each = 0; each < type.rank(); ++each) {
      if (type.shape[each] == from && (everywhere || type.rank() - each == from_end))
        type.shape[each] = int32_t(to);
    }
  });
}

}  // namespace

bool probe_argument(Mutation& m) {
  return probe(m, [&](Step& step) {
    const auto edit =
        m.random.one_of({change_scalar, change_scalar, change_scalar, change_scalar, change_scalar,
                         change_length, drop_argument, borrow_keyword});
    return edit(m, step);
  });
}

bool probe_dtype(Mutation& m) {
  return probe(m, [&](Step& step) {
    if (step.operands.empty()) return false;
    const size_t slot = m.random.chance(0.6) ? 0 : m.random.below(step.operands.size());
    const DType from = step.fitted[slot].dtype;
    const DType to =
        m.prefer([&] { return m.any_dtype(); }, [&](DType drawn) { return drawn != from; });
    return retype(m, step, m.random.chance(0.25) ? slot : kAll, [&](TensorType& type) {
      if (type.dtype == from) type.dtype = to;
    });
  });
}

bool probe_shape(Mutation& m) {
  return probe(m, [&](Step& step) {
    if (step.operands.empty()) return false;
    Random& random = m.random;
    const size_t slot = random.below(step.operands.size());
    const Shape shape = step.fitted[slot].shape;
    const auto only = random.chance(0.3) ? slot : kAll;
    if (shape.empty() || random.chance(0.2)) {
      const bool higher = shape.empty() || random.chance(0.6);
      const int64_t extent = draw_extent(random);
      return retype(m, step, only, [&](TensorType& type) {
        if (type.rank() == shape.size()) type.shape = with_other_rank(type.shape, higher, extent);
      });
    }
    const int64_t to = random.chance(0.6) ? draw_boundary_extent(random) : draw_extent(random);
    return resize_axis(m, step, shape, only, random.below(shape.size()), to);
  });
}

// Kernels work in blocks from hundreds of elements on an axis, and in parallel from 32,768 in all.
bool probe_size(Mutation& m) {
  return probe(m, [&](Step& step) {
    if (step.operands.empty()) return false;
    const Shape shape = m.random.pick(step.fitted).shape;
    if (shape.empty()) return false;
    const size_t axis = m.random.below(shape.size());
    const int64_t others = shape.footprint() / std::max(shape[axis], 1);
    const int64_t to = m.random.chance(0.7) ? int64_t(1) << m.random.between(7, 12)
                                            : m.random.between(33'000, 70'000) / others;
    return to > shape[axis] && resize_axis(m, step, shape, kAll, axis, to + m.random.between(0, 3));
  });
}

bool probe_layout(Mutation& m) {
  return !m.idioms.layouts.empty() && probe(m, [&](Step& step) {
    if (step.operands.empty()) return false;
    const Atom layout = m.random.chance(0.1) ? Atom() : m.random.pick(m.idioms.layouts);
    const size_t slot = m.random.chance(0.4) ? 0 : m.random.below(step.operands.size());
    const bool all = m.random.chance(0.5);
    for (size_t i = 0; i < step.operands.size(); ++i) {
      if (i != slot && !(all && step.fitted[i].rank() == step.fitted[slot].rank())) continue;
      step.operands[i] = m.fresh(step.fitted[i], step.operands[i]);
      Source& source = *m.draft.source(step.operands[i]);
      source.strides.clear();
      source.offset = 0;
      source.layout = layout;
    }
    return true;
  });
}

bool probe_mode(Mutation& m) {
  if (m.idioms.modes.empty()) return false;
  std::vector<CallPtr>& modes = m.draft.modes;
  if (modes.size() >= kMostModes || (!modes.empty() && m.random.chance(0.6)))
    modes.erase(modes.begin() + m.random.below(modes.size()));
  const CallPtr& added = m.random.pick(m.random.pick(m.idioms.modes));
  modes.insert(modes.begin() + m.random.below(modes.size() + 1), added);
  return true;
}

// The same arguments for another spelling of the operator, or for another operator of their form.
bool probe_spelling(Mutation& m) {
  return probe(m, [&](Step& step) {
    const auto& spellings = m.rules.spellings(m.rules.api(step.call->name()).stem);
    const Rule* other = nullptr;
    if (spellings.size() > 1 && m.random.chance(0.6)) {
      const Api& api = *m.random.pick(spellings);
      const RuleList& entries = api.records.empty() ? api.rules : api.records;
      if (!entries.empty()) other = entries[0];
    } else {
      other = m.prefer([&] { return m.rules.draw_record(m.random); },
                       [&](const Rule* drawn) {
                         return drawn && drawn->slots.size() == step.operands.size() &&
                                drawn->pattern->tokens()[0].number == step.call->tokens()[0].number;
                       });
    }
    if (!other || other->pattern->is_layer() != step.call->is_layer()) return false;
    step.call = make_call(other->api(), step.call->tokens());
    return true;
  });
}

}  // namespace neuri

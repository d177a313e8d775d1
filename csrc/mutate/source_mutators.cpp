#include <numeric>

#include "ir/words.h"
#include "mutate/mutation.h"

namespace neuri {
namespace {

enum class Striding {
  RowMajor,
  ChannelsLast,
  Permuted,
  Stepped,
  PaddedRows,
  Expanded,
  Offset,
  kCount
};

void restride(Source& source, Striding striding, Random& random) {
  const Shape& shape = source.type.shape;
  const size_t rank = shape.size();
  source.layout = {};
  source.strides.clear();
  source.offset = striding == Striding::Offset ? random.between(1, 3) : 0;
  if (rank == 0 || striding == Striding::RowMajor || striding == Striding::Offset) return;
  // Outermost axis first.
  std::vector<size_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (striding == Striding::Permuted) random.shuffle(order);
  if (striding == Striding::ChannelsLast) {
    const auto channels = order.begin() + (rank > 2);
    std::rotate(channels, channels + 1, order.end());
  }
  if (std::ranges::is_sorted(order) && striding <= Striding::Permuted) striding = Striding::Stepped;
  source.strides.resize(rank);
  int64_t stride = striding == Striding::Stepped ? 2 : 1;
  for (size_t i = rank; i-- > 0;) {
    source.strides[order[i]] = stride;
    stride *= std::max(shape[order[i]], 1) + (striding == Striding::PaddedRows && i + 1 == rank);
  }
  if (striding == Striding::Expanded) source.strides[random.below(rank)] = 0;
}

CallPtr draw_recipe(DType dtype, Random& random) {
  const auto uniform = [](double low, double high) {
    return flat_call(words::uniform, {Token::of_real(low), Token::of_real(high)});
  };
  const auto integers = [](int64_t low, int64_t high) {
    return flat_call(words::integers, {Token::of(Kind::Int, low), Token::of(Kind::Int, high)});
  };
  const double scale = random.one_of({1e-4, 1.0, 3.0, 10.0, 100.0, 1e4});
  switch (random.below(8)) {
    case 0:
    case 1:
      return flat_call(words::special, {});
    case 2:
      return flat_call(words::full, {Token::of(Kind::Int, random.between(-1, 2))});
    case 3:
      return integers(-2, 3);  // Ties and zeros.
    case 4:
      return is_inexact(dtype) ? uniform(-scale, scale) : integers(-128, 128);
    case 5:
      return is_inexact(dtype) ? uniform(0, scale) : integers(1, 256);
    default:
      return flat_call(random.one_of({words::normal, words::sorted, words::probabilities,
                                      words::positive_definite}),
                       {});
  }
}

// The traits of every slot that reads the value.
uint16_t demands_on(const Draft& draft, ValueId value) {
  uint16_t traits = 0;
  for (const Draft::Step& step : draft.steps) {
    for (size_t i = 0; step.rule && i < step.operands.size(); ++i) {
      if (step.operands[i] == value) traits |= step.rule->slots[i].traits;
    }
  }
  return traits;
}

}  // namespace

bool change_all_dtypes(Mutation& m) {
  const ValueId chosen = m.any_source();
  if (chosen == kNoValue) return false;
  const DType from = m.draft.type(chosen).dtype, to = m.any_dtype();
  for (ValueId value : m.draft.used_sources()) {
    const TensorType type = m.draft.type(value);
    if (type.dtype == from) m.draft.redirect(value, m.fresh({to, type.shape}, value), 0);
  }
  return from != to;
}

// Unlike a new rank for one call, this keeps the readers of one tensor reading one tensor.
bool change_all_shapes(Mutation& m) {
  const ValueId chosen = m.any_source();
  if (chosen == kNoValue) return false;
  const Shape from = m.draft.type(chosen).shape;
  Shape to;
  const bool grows = from.size() < 4 && m.random.chance(from.size() < 2 ? 0.7 : 0.3);
  const bool narrows = !grows && m.random.chance(0.4);
  if (grows) to.append(m.random.between(1, 3));
  const size_t first = grows || narrows ? 0 : m.random.below(from.size() + 1);
  for (size_t axis = first; axis < from.size(); ++axis) to.append(from[axis]);
  if (narrows && !to.empty()) to[m.random.below(to.size())] = 1;
  if (to == from || to.footprint() > kMaxFootprint) return false;
  for (ValueId value : m.draft.used_sources()) {
    const TensorType type = m.draft.type(value);
    if (type.shape == from) m.draft.redirect(value, m.fresh({type.dtype, to}, value), 0);
  }
  return true;
}

// A compiler fuses the arithmetic into its reader, and may then loop in the order of memory.
bool add_producer(Mutation& m) {
  const ValueId value = m.any_source();
  // Any other recipe was chosen to keep its reader valid.
  if (value == kNoValue || m.draft.source(value)->recipe->name() != words::normal) return false;
  const TensorType type = m.draft.type(value);
  if (m.idioms.has_strides() && type.shape.footprint() <= kMaxFootprint && m.random.chance(0.5))
    restride(*m.draft.source(value), Striding::Permuted, m.random);
  size_t position = 0;
  const auto& apis = m.random.chance(0.5) ? m.idioms.multiply : m.idioms.merge;
  const ValueId made = m.apply(apis, position, {value}, &type);
  if (made == kNoValue) return false;
  m.draft.redirect(value, made, position);
  return true;
}

bool change_strides(Mutation& m) {
  const ValueId chosen = m.any_source();
  if (chosen == kNoValue || !m.idioms.has_strides()) return false;
  const auto striding = Striding(m.random.below(size_t(Striding::kCount)));
  // A kernel for a memory format often wants all its operands in it.
  const bool all = m.random.chance(0.4);
  for (ValueId value : m.draft.used_sources()) {
    Source& source = *m.draft.source(value);
    if (value != chosen && !(all && source.type.rank() == m.draft.type(chosen).rank())) continue;
    if (source.type.shape.footprint() > 4 * kMaxFootprint) continue;
    // Repeating one slice would spoil values with a structure.
    const Atom recipe = source.recipe->name();
    const bool repeatable =
        recipe == words::normal || recipe == words::uniform || recipe == words::integers;
    if (striding != Striding::Expanded || repeatable) restride(source, striding, m.random);
  }
  return true;
}

bool change_values(Mutation& m) {
  const ValueId value = m.any_source();
  if (value == kNoValue) return false;
  Source& source = *m.draft.source(value);
  source.recipe = reseeded(*draw_recipe(source.type.dtype, m.random), m.random);
  return true;
}

bool broadcast_source(Mutation& m) {
  const ValueId value = m.any_source();
  if (value == kNoValue || m.draft.type(value).shape.empty()) return false;
  const TensorType old = m.draft.type(value);
  TensorType type{old.dtype, {}};
  const bool one_element = m.random.chance(0.4);
  for (size_t axis = m.random.below(old.rank() + 1); axis < old.rank(); ++axis)
    type.shape.append(one_element || m.random.chance(0.5) ? 1 : old.shape[axis]);
  m.draft.redirect(value, m.fresh(type, value), 0);
  // Only if its readers take it as it is. Solving them again would undo the change.
  return type != old && std::ranges::all_of(m.draft.steps, [&](Draft::Step& step) {
           return !m.draft.is_stale(step) || m.accept(step);
         });
}

bool change_backward(Mutation& m) {
  const bool all = m.random.chance(m.draft.differentiates() ? 0.2 : 0.7);
  bool any = false;
  for (ValueId value : m.draft.used_sources()) {
    Source& source = *m.draft.source(value);
    const uint16_t demands = demands_on(m.draft, value);
    source.grad = is_inexact(source.type.dtype) && source.role != Role::Const &&
                  !(demands & kFixed) && (all || m.random.chance(0.5));
    any |= source.grad;
    if (!source.grad || !(demands & kWrites)) continue;
    // A leaf cannot be written to, and its copy can.
    size_t position = 0;
    const ValueId copy = m.apply(m.idioms.copy, position, {value});
    if (copy == kNoValue) return false;
    m.draft.values[copy].is_copy = true;
    m.draft.redirect(value, copy, position);
  }
  m.draft.plan = {any ? draw_gradient_step(m.idioms, m.random) : plain_step(false)};
  return true;
}

bool repeat_call(Mutation& m) {
  const CallPtr first = plain_step(m.draft.differentiates());
  m.draft.plan = {first, first};
  Editor::Values inputs = m.draft.used_sources();
  std::erase_if(inputs, [&](ValueId value) { return m.draft.source(value)->role != Role::Input; });
  std::ranges::sort(inputs);
  const ValueId chosen = m.one_of(inputs);
  if (chosen == kNoValue || m.draft.type(chosen).shape.empty() || m.random.chance(0.2)) return true;

  // The second call has one extent changed in every input, and the same arguments and weights.
  const int32_t from = m.random.pick(m.draft.type(chosen).shape),
                to = int32_t(draw_extent(m.random));
  Draft other = m.draft;
  Tokens shapes = {Token::of(Kind::List, int64_t(inputs.size())).keyed(words::shapes)};
  for (ValueId value : inputs) {
    Source& source = *other.source(value);
    Shape& shape = source.type.shape;
    shapes.push_back(Token::of(Kind::List, int64_t(shape.size())));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == from) shape[axis] = to;
      shapes.push_back(Token::of(Kind::Int, shape[axis]));
    }
    const bool changed = std::exchange(other.values[value].type, source.type) != source.type;
    if (changed && (!source.is_plain() || for_any_shape(source.recipe) != source.recipe ||
                    shape.footprint() > kMaxFootprint)) {
      return false;
    }
  }
  Editor editor{other, m.rules, m.idioms, m.random};
  for (Draft::Step& step : other.steps) {
    if (other.is_stale(step) && !editor.accept(step)) return false;
  }
  m.draft.plan[1] = make_call(first->name(), first->with(shapes));
  return from != to && audit(other, m.rules) == Audit::Checked;
}

bool add_control_flow(Mutation& m) {
  if (m.idioms.control.empty()) return false;
  if (m.draft.modes.size() > 1 || m.random.chance(0.8)) m.draft.modes.clear();
  m.draft.modes.push_back(m.random.pick(m.random.pick(m.idioms.control)));
  return true;
}

}  // namespace neuri

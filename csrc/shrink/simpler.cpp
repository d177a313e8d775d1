#include "shrink/simpler.h"

#include <set>
#include <unordered_set>

#include "ir/words.h"
#include "mutate/editor.h"

namespace neuri {
namespace {

using Step = Draft::Step;

int64_t oddities(const Source& source) {
  return !source.strides.empty() + bool(source.offset) + bool(source.layout) + source.grad +
         (source.role != Role::Input) + (source.recipe->name() != words::normal) +
         (source.type.dtype != DType::Float32) + bool(source.storage) + bool(source.tensor) +
         bool(source.changes);
}

// Compared in this order: nodes, plan, sources' size, sources, oddities, arguments, results.
std::array<int64_t, 7> complexity(const Graph& graph) {
  int64_t plan = int64_t(graph.modes.size()), size = 0, odd = 0, arguments = 0;
  for (const CallPtr& step : graph.plan) {
    plan += int64_t(step->tokens().size()) + (step->name() != words::forward) +
            (step->name() == words::train);
  }
  for (const Source& source : graph.sources) {
    size += source.type.shape.footprint() + int64_t(source.type.rank()) +
            std::ranges::count(source.type.shape, 0);
    odd += oddities(source);
  }
  for (const Node& node : graph.nodes) {
    // An argument outweighs the 64 bits of any value.
    for (const Token& token : node.call->tokens()) {
      const bool whole = token.kind == Kind::Int;
      arguments +=
          100 + (whole ? std::bit_width(uint64_t(token.number < 0 ? ~token.number : token.number)) +
                             (token.number < 0) * 2
                       : token.kind == Kind::Float && token.real() != 1);
    }
  }
  return {int64_t(graph.nodes.size()),  plan, size, int64_t(graph.sources.size()), odd, arguments,
          int64_t(graph.returns.size())};
}

class Simplifier {
 public:
  Simplifier(const Graph& graph, const Rules& rules)
      : original_(graph),
        bound_(complexity(graph)),
        parent_(graph, rules),
        draft_(parent_),
        editor_{draft_, rules, idioms_, random_} {}

  std::vector<Graph> run() {
    drop_nodes();
    simplify_plan();
    shrink_extents();
    for (ValueId value : parent_.used_sources()) simplify_source(value);
    for (size_t position = 0; position < parent_.steps.size(); ++position) {
      drop_options(position);
      simplify_arguments(position);
    }
    for (size_t i = 0; i < parent_.returns.size() && parent_.returns.size() > 1; ++i) {
      offer([&] {
        draft_.values[draft_.returns[i]].discarded = true;
        draft_.returns.erase(draft_.returns.begin() + i);
        return true;
      });
    }
    return std::move(found_);
  }

 private:
  template <typename Edit>
  void offer(Edit edit) {
    draft_ = parent_;
    if (!edit()) return;
    for (size_t position = 0; position < draft_.steps.size(); ++position) {
      Step& step = draft_.steps[position];
      // A changed call may return fewer tensors than its readers need.
      const auto is_gone = [&](ValueId value) {
        return !draft_.source(value) && !draft_.birth(value);
      };
      if (std::ranges::any_of(step.operands, is_gone)) return;
      if (!draft_.is_stale(step) || editor_.accept(step)) continue;
      if (!step.has_rule() || !editor_.refit(position)) editor_.forget(draft_.steps[position]);
    }
    Graph graph = draft_.finish();
    carry_other_shapes(graph);
    if (complexity(graph) < bound_ && digests_.insert(graph.digest()).second)
      found_.push_back(std::move(graph));
  }

  // A repeated call changes some extents. The new inputs get the same changes.
  void carry_other_shapes(Graph& graph) const {
    for (CallPtr& step : graph.plan) {
      const Token* token = step->keyword(words::shapes);
      if (!token) continue;
      const size_t start = token++ - step->tokens().data();
      std::unordered_map<int64_t, int64_t> changes;
      for (const Source& source : original_.sources) {
        if (source.role != Role::Input) continue;
        ++token;
        for (int32_t extent : source.type.shape) {
          if (const int64_t other = token++->number; other != extent) changes[extent] = other;
        }
      }
      Tokens shapes = {Token::of(Kind::List).keyed(words::shapes)};
      for (const Source& source : graph.sources) {
        if (source.role != Role::Input) continue;
        ++shapes[0].number;
        shapes.push_back(Token::of(Kind::List, int64_t(source.type.rank())));
        for (int32_t extent : source.type.shape) {
          shapes.push_back(
              Token::of(Kind::Int, changes.contains(extent) ? changes[extent] : extent));
        }
      }
      step = make_call(step->name(), Call(step->name(), step->without(start)).with(shapes));
    }
  }

  bool is_read(ValueId value) const {
    return std::ranges::any_of(
        draft_.steps, [&](const Step& step) { return std::ranges::count(step.operands, value); });
  }

  // Readers get a new source in place of each result, or with `bypass` the step's own operand.
  bool remove(size_t position, std::optional<size_t> bypass = {}) {
    const Step step = std::move(draft_.steps[position]);
    draft_.steps.erase(draft_.steps.begin() + position);
    for (ValueId result : step.results) {
      const TensorType type = draft_.type(result);
      if (!is_read(result)) continue;
      if (!bypass && (!type.known() || type.shape.footprint() > 256 * kMaxFootprint)) return false;
      draft_.redirect(result, bypass ? step.operands[*bypass] : editor_.fresh(type), position);
    }
    return true;
  }

  bool remove_range(size_t begin, size_t end) {
    while (end > begin) {
      if (!remove(--end)) return false;
    }
    return true;
  }

  void drop_nodes() {
    const size_t count = parent_.steps.size();
    if (count < 2) return;
    for (size_t i = count; i-- > 0;) {
      offer([&] { return remove_range(i + 1, count) && remove_range(0, i); });
    }
    for (size_t length = count / 2; length > 1; length /= 2) {
      for (size_t end = count; end > 0; end -= std::min(end, length)) {
        offer([&] { return remove_range(end - std::min(end, length), end); });
      }
    }
    for (size_t i = count; i-- > 0;) {
      offer([&] { return remove(i); });
      for (size_t slot = 0; slot < std::min<size_t>(parent_.steps[i].operands.size(), 2); ++slot) {
        offer([&] { return remove(i, slot); });
      }
    }
  }

  void simplify_plan() {
    for (size_t i = 0; i < parent_.modes.size(); ++i)
      offer([&] { return draft_.modes.erase(draft_.modes.begin() + i), true; });
    offer([&] { return draft_.drop_gradients(), true; });
    offer([&] { return draft_.plan = {plain_step(draft_.differentiates())}, true; });
    for (size_t i = 0; i < parent_.plan.size(); ++i) {
      if (parent_.plan.size() > 1)
        offer([&] { return draft_.plan.erase(draft_.plan.begin() + i), true; });
      const Call& step = *parent_.plan[i];
      for (size_t start : step.arguments()) {
        if (step.tokens()[start].key == words::shapes) continue;
        offer([&] { return draft_.plan[i] = make_call(step.name(), step.without(start)), true; });
      }
    }
  }

  void reshape_source(ValueId value, const TensorType& type) {
    const Source old = *draft_.source(value);
    if (type == old.type || old.layout == words::scalar) return;
    const ValueId made = editor_.fresh(type, value);
    draft_.redirect(value, made, 0);
    if (Source& source = *draft_.source(made); !source.layout) {
      source.storage = old.storage, source.tensor = old.tensor, source.changes = old.changes;
      if (old.is_shared()) source.offset = old.offset;
    }
    if (old.recipe->name() == words::literal && is_inexact(type.dtype)) {
      // A special value that the fault needs is then kept, if it comes early.
      const std::vector<size_t> starts = old.recipe->arguments();
      if (const int64_t count = type.shape.elements(); count < old.type.shape.elements()) {
        Tokens first(old.recipe->tokens().begin(), old.recipe->tokens().begin() + starts[count]);
        first[0].number = count;
        draft_.source(made)->recipe = make_call(words::literal, std::move(first));
      }
    }
    if (old.strides.empty() || type.rank() != old.type.rank()) return;
    draft_.source(made)->strides = strides_like(old.strides, type.shape);
  }

  template <typename Change>
  void offer_types(const Editor::Values& values, Change change) {
    offer([&] {
      for (ValueId value : values) {
        TensorType type = draft_.type(value);
        change(type);
        reshape_source(value, type);
      }
      return true;
    });
  }

  static std::set<int32_t> below(int32_t extent) {
    std::set<int32_t> smaller = {1, 2, extent / 2, extent - 1};
    std::erase_if(smaller, [&](int32_t other) {
      return other < 1 || other >= std::max(extent, 2) || other == extent;
    });
    return smaller;
  }

  void shrink_extents() {
    const Editor::Values sources = parent_.used_sources();
    std::set<int32_t, std::greater<>> extents;
    std::set<DType> dtypes;
    for (ValueId value : sources) {
      extents.insert(parent_.type(value).shape.begin(), parent_.type(value).shape.end());
      dtypes.insert(parent_.type(value).dtype);
    }
    // Equal extents usually have to stay equal, so they first shrink together.
    for (int32_t extent : extents) {
      for (int32_t smaller : below(extent)) {
        offer_types(sources, [&](TensorType& type) {
          for (size_t axis = 0; axis < type.rank(); ++axis) {
            if (type.shape[axis] == extent) type.shape[axis] = smaller;
          }
        });
      }
    }
    for (DType dtype : dtypes) {
      offer_types(sources, [&](TensorType& type) {
        if (type.dtype == dtype) type.dtype = DType::Float32;
      });
    }
    for (ValueId value : sources) shrink_axes(value);
  }

  void shrink_axes(ValueId value) {
    const Shape shape = parent_.type(value).shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      offer_types({value}, [&](TensorType& type) {
        type.shape = {};
        for (size_t other = 0; other < shape.size(); ++other) {
          if (other != axis) type.shape.append(shape[other]);
        }
      });
      for (int32_t smaller : below(shape[axis])) {
        offer_types({value}, [&](TensorType& type) { type.shape[axis] = smaller; });
      }
    }
  }

  void simplify_source(ValueId value) {
    const auto change = [&](auto edit) {
      offer([&] { return edit(*draft_.source(value)), true; });
    };
    const Source& source = *parent_.source(value);
    if (!source.is_plain())
      change([](Source& s) { s.strides.clear(), s.offset = 0, s.layout = {}; });
    if (source.is_shared()) change([](Source& s) { s.storage = s.tensor = 0; });
    if (source.changes) change([](Source& s) { s.changes = nullptr; });
    if (source.grad) change([](Source& s) { s.grad = false; });
    if (source.role != Role::Input) change([](Source& s) { s.role = Role::Input; });
    if (source.recipe->name() != words::normal)
      change([&](Source& s) { s.recipe = default_recipe(random_); });
  }

  void drop_options(size_t position) {
    const CallPtr& options = parent_.steps[position].options;
    if (!options) return;
    const auto keep = [&](CallPtr rest) {
      offer([&] { return draft_.steps[position].options = rest, true; });
    };
    keep(nullptr);
    for (size_t start : options->arguments())
      keep(make_call(options->name(), options->without(start)));
  }

  void simplify_arguments(size_t position) {
    const Call& call = *parent_.steps[position].call;
    const Tokens& tokens = call.tokens();
    const auto replace = [&](Tokens changed, size_t first_operand = 0, size_t end_operand = 0) {
      offer([&] {
        Step& step = draft_.steps[position];
        step.operands.erase(step.operands.begin() + first_operand,
                            step.operands.begin() + end_operand);
        step.call = make_call(call.name(), std::move(changed));
        if (!editor_.accept(step)) editor_.forget(step);
        return true;
      });
    };
    const std::vector<size_t> starts = call.arguments();
    for (size_t start : starts) {
      if (start != starts[0] && (tokens[start].key || start == starts.back())) {
        replace(call.without(start), call.tensors_before(start),
                call.tensors_before(end_of(tokens, start)));
      }
      const bool is_list = tokens[start].kind == Kind::List || tokens[start].kind == Kind::Tuple;
      if (!is_list || tokens[start].number < 2) continue;
      for (size_t item = start + 1; item < end_of(tokens, start); item = end_of(tokens, item)) {
        if (tokens[item].kind != Kind::Tensor) continue;
        Tokens shorter = tokens;
        --shorter[start].number;
        shorter.erase(shorter.begin() + item);
        replace(std::move(shorter), call.tensors_before(item), call.tensors_before(item) + 1);
      }
    }
    for (size_t i = 0; i < tokens.size(); ++i) {
      const auto set = [&](int64_t number) {
        Tokens changed = tokens;
        changed[i].number = number;
        if (number != tokens[i].number) replace(std::move(changed));
      };
      if (tokens[i].kind == Kind::Float) set(Token::of_real(1).number);
      if (tokens[i].kind != Kind::Int || tokens[i].number == 0) continue;
      for (int64_t smaller : {int64_t(0), int64_t(1), tokens[i].number / 2}) set(smaller);
    }
  }

  const Graph& original_;
  const std::array<int64_t, 7> bound_;
  const Draft parent_;
  Draft draft_;
  const Idioms idioms_ = {};
  Random random_{0};
  Editor editor_;
  std::vector<Graph> found_;
  std::unordered_set<uint64_t> digests_;
};

}  // namespace

std::vector<Graph> simpler(const Graph& graph, const Rules& rules) {
  return graph.code.empty() ? Simplifier(graph, rules).run() : std::vector<Graph>();
}

}  // namespace neuri

#include "rules/solver.h"

namespace neuri {
namespace {

constexpr int kRestarts = 3;
constexpr int kRepairsPerStart = 16;
// Keeps the search's arithmetic far from overflow.
constexpr int64_t kMaxMagnitude = 1 << 24;

bool pick_row(const Rule& rule, const Query& query, Random& random, size_t& chosen) {
  const DTypeTable& table = *rule.dtypes;
  std::array<std::pair<size_t, DType>, kMaxColumns + 1> wanted;
  size_t count = 0;
  for (size_t i = 0; i < query.operands.size(); ++i) {
    if (query.operands[i]) wanted[count++] = {rule.slots[i].column, query.operands[i]->dtype};
  }
  if (query.output) wanted[count++] = {table.input_count(), query.output->dtype};
  for (size_t i = 0; i < count; ++i) {
    if (!(table.mask(wanted[i].first) & bit(wanted[i].second))) return false;
  }
  const auto weight = [&](size_t row) -> size_t {
    for (size_t i = 0; i < count; ++i) {
      if (table.input(row, wanted[i].first) != wanted[i].second) return 0;
    }
    if (query.needs_grad && !table.grad(row)) return 0;
    // Outweighs all the other rows of a large table together.
    constexpr size_t kPreference = 1024;
    const bool preferred =
        !rule.slots.empty() && table.input(row, rule.slots[0].column) == query.preferred;
    return table.weight(row) * (preferred ? kPreference : 1);
  };
  if (query.row) return chosen = *query.row, weight(chosen) > 0;
  size_t total = 0;
  for (size_t row = 0; row < table.size(); ++row) {
    const size_t share = weight(row);
    if (share && random.below(total += share) < share) chosen = row;
  }
  return total > 0;
}

class Search {
 public:
  Search(const Rule& rule, const Query& query, Random& random, Solution& solution)
      : rule_(rule),
        query_(query),
        random_(random),
        solution_(solution),
        values_(solution.symbols) {}

  bool run() {
    if (!pin() || !pick_row(rule_, query_, random_, solution_.row)) return false;
    for (int restart = 0; restart < kRestarts; ++restart) {
      start(restart);
      for (int repair = 0; repair < kRepairsPerStart; ++repair) {
        const std::optional<Goal> goal = unmet_goal();
        if (!goal && within_limits()) return true;
        if (goal && !mend(*goal)) return false;
        if (!goal && !shrink()) break;
      }
    }
    return false;
  }

 private:
  // An expression that must hold, or equal `target`.
  struct Goal {
    ExprId expression;
    std::optional<int64_t> target;
    const std::vector<Symbol>* symbols;
  };

  bool pin() {
    pinned_ = query_.held;
    if (query_.start) std::copy_n(query_.start->begin(), rule_.body->symbol_count, values_.begin());
    for (size_t i = 0; i < query_.operands.size(); ++i) {
      const TensorType* type = query_.operands[i];
      if (!type) continue;
      const std::vector<int32_t>& extents = rule_.slots[i].extents;
      if (type->rank() != extents.size()) return false;
      limit_ = std::max(limit_, type->shape.footprint());
      for (size_t axis = 0; axis < extents.size(); ++axis) {
        const int32_t extent = extents[axis], given = type->shape[axis];
        if (!(extent >= 0 ? extent == given : pin(~extent, given))) return false;
      }
    }
    return !query_.output || pin_output(query_.output->shape);
  }

  bool pin(size_t symbol, int64_t value) {
    if (pinned_[symbol]) return values_[symbol] == value;
    pinned_[symbol] = true;
    values_[symbol] = value;
    return true;
  }

  bool pin_output(const Shape& shape) {
    if (rule_.outputs.empty() || !rule_.outputs[0].known) return false;
    const std::vector<ExprId>& extents = rule_.outputs[0].extents;
    if (extents.size() != shape.size()) return false;
    limit_ = std::max(limit_, shape.footprint());
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      const Expressions::Term& term = rule_.body->expressions[extents[axis]];
      if (term.op == Op::Variable && !pin(term.number, shape[axis])) return false;
    }
    return true;
  }

  // Each restart strays less from an example, which is known to be a solution.
  void start(int restart) {
    const size_t count = rule_.body->symbol_count;
    if (!rule_.body->examples.empty()) {
      example_ = &rule_.body->examples[random_.below(rule_.body->examples.size() / count) * count];
    }
    const bool resume = query_.start && restart == 0;
    const double stray = example_ ? random_.unit() / (1 + 2 * restart) + (restart ? 0 : 0.2) : 1;
    for (size_t symbol = 0; symbol < count; ++symbol) {
      if (pinned_[symbol] || (resume && allowed(symbol, values_[symbol]))) continue;
      const bool keep = !random_.chance(stray) && allowed(symbol, known(symbol));
      values_[symbol] = keep ? known(symbol) : draw(symbol);
    }
  }

  int64_t known(size_t symbol) const {
    return example_ ? std::clamp(example_[symbol], -kMaxMagnitude, kMaxMagnitude) : 1;
  }
  int64_t draw(size_t symbol) {
    return rule_.body->is_extent[symbol] ? draw_extent(random_)
                                         : draw_attribute(known(symbol), random_);
  }
  bool allowed(size_t symbol, int64_t value) const {
    return value <= kMaxMagnitude && value >= (rule_.body->is_extent[symbol] ? 0 : -kMaxMagnitude);
  }

  bool met(const Goal& goal) const {
    const std::optional<int64_t> value = rule_.body->expressions.value(goal.expression, values_);
    return value && (goal.target ? *value == *goal.target : *value != 0);
  }

  // Starts at a random goal, so that two goals that undo each other do not starve the rest.
  std::optional<Goal> unmet_goal() {
    const size_t constraints = rule_.body->constraints.size();
    const size_t count = constraints + (query_.output ? query_.output->rank() : 0);
    for (size_t left = count, i = random_.below(count); left > 0;
         --left, i = i + 1 < count ? i + 1 : 0) {
      Goal goal =
          i < constraints
              ? Goal{rule_.body->constraints[i].expression, {}, &rule_.body->constraints[i].symbols}
              : Goal{rule_.outputs[0].extents[i - constraints],
                     query_.output->shape[i - constraints], &output_symbols_};
      if (met(goal)) continue;
      if (goal.target) {
        output_symbols_.clear();
        rule_.body->expressions.collect_symbols(goal.expression, output_symbols_);
      }
      return goal;
    }
    return std::nullopt;
  }

  // A false comparison whose truth would help the expression.
  ExprId blame(ExprId id) {
    const Expressions& pool = rule_.body->expressions;
    const Expressions::Term& term = pool[id];
    if (term.op == Op::And) return blame(pool.holds(term.left, values_) ? term.right : term.left);
    if (term.op == Op::Or) return blame(random_.chance(0.5) ? term.left : term.right);
    if (term.op != Op::If && term.op != Op::Pick) return id;
    const std::optional<ExprId> taken = pool.branch(id, values_);
    return taken ? blame(*taken) : id;
  }

  std::optional<double> gap(const Goal& goal, ExprId comparison) const {
    const Expressions& pool = rule_.body->expressions;
    if (!goal.target && !is_comparison(pool[comparison].op)) return std::nullopt;
    const auto left = pool.value(goal.target ? goal.expression : pool[comparison].left, values_);
    const auto right = goal.target ? goal.target : pool.value(pool[comparison].right, values_);
    if (!left || !right) return std::nullopt;
    return double(*left) - double(*right);
  }

  // The value that closes the gap if the goal is linear in the symbol.
  std::optional<int64_t> root(const Goal& goal, ExprId comparison, Symbol symbol) {
    const int64_t here = values_[symbol];
    const std::optional<double> before = gap(goal, comparison);
    // A step of 1 can vanish in a floor division, and the usual divisors divide 12.
    for (const int64_t step : {1, 12}) {
      values_[symbol] = here + step;
      const std::optional<double> after = gap(goal, comparison);
      values_[symbol] = here;
      if (!before || !after || *before == *after) continue;
      const double move = *before * double(step) / (*before - *after);
      if (std::abs(move) < kMaxMagnitude) return here + std::llround(move);
    }
    return std::nullopt;
  }

  bool mend_with(const Goal& goal, ExprId comparison, Symbol symbol) {
    const int64_t before = values_[symbol];
    const auto works = [&](int64_t value) {
      if (!allowed(symbol, value)) return false;
      values_[symbol] = value;
      if (met(goal)) return true;
      values_[symbol] = before;
      return false;
    };
    // A draw comes first, or every inequality would end up on its boundary.
    if (works(draw(symbol))) return true;
    if (const std::optional<int64_t> zero = root(goal, comparison, symbol)) {
      const int64_t side = *zero > before ? 1 : -1;
      if (works(*zero + side * random_.between(0, 3)) || works(*zero) || works(*zero + side) ||
          works(*zero - side)) {
        return true;
      }
    }
    return works(known(symbol)) || works(values_[random_.pick(*goal.symbols)]) || works(1) ||
           works(random_.between(-2, 3));
  }

  // False if the goal has no symbol left to change.
  bool mend(const Goal& goal) {
    std::array<Symbol, kMaxSymbols> free;
    size_t count = 0;
    for (Symbol symbol : *goal.symbols) {
      if (!pinned_[symbol]) free[count++] = symbol;
    }
    if (count == 0) return false;
    std::span candidates(free.data(), count);
    random_.shuffle(candidates);
    const ExprId comparison = goal.target ? goal.expression : blame(goal.expression);
    for (Symbol symbol : candidates) {
      if (mend_with(goal, comparison, symbol)) return true;
    }
    // No one symbol is enough. In a product, a divisor of another factor makes room for the rest.
    const int64_t other = goal.target.value_or(values_[random_.pick(*goal.symbols)]);
    const int64_t divisor = random_.between(1, 4);
    const int64_t part = random_.chance(0.5) ? divisor : other / divisor;
    const bool divides = other > 0 && other % divisor == 0 && allowed(candidates[0], part);
    values_[candidates[0]] = divides ? part : 1;
    return true;
  }

  bool within_limits() const {
    for (size_t i = 0; i < rule_.slots.size(); ++i) {
      const Shape shape = rule_.operand_type(i, solution_).shape;
      if (shape.footprint() > limit_ && !rule_.is_record()) return false;
      const Domain& domain = rule_.slots[i].domain;
      if (!domain.required || !domain.range || shape.elements() == 0) continue;
      const auto low = rule_.body->expressions.value(domain.low, values_);
      const auto high = rule_.body->expressions.value(domain.high, values_);
      if (!low || !high || *low >= *high) return false;
    }
    for (const Output& output : rule_.outputs) {
      Shape shape;
      for (ExprId expression : output.extents) {
        const int64_t extent = rule_.body->expressions.value(expression, values_).value_or(-1);
        if (!shape.can_append(extent)) return false;
        shape.append(extent);
      }
      if (shape.footprint() > limit_ && !rule_.is_record()) return false;
    }
    return true;
  }

  // Makes the largest free symbol small.
  bool shrink() {
    int64_t* largest = nullptr;
    for (size_t symbol = 0; symbol < rule_.body->symbol_count; ++symbol) {
      if (!pinned_[symbol] && values_[symbol] > (largest ? *largest : 3))
        largest = &values_[symbol];
    }
    if (largest) *largest = random_.between(1, 3);
    return largest;
  }

  const Rule& rule_;
  const Query& query_;
  Random& random_;
  Solution& solution_;
  Assignment& values_;
  std::bitset<kMaxSymbols> pinned_;
  const int64_t* example_ = nullptr;
  int64_t limit_ = kMaxFootprint;
  std::vector<Symbol> output_symbols_;
};

}  // namespace

bool solve(const Rule& rule, const Query& query, Random& random, Solution& solution) {
  return Search(rule, query, random, solution).run();
}

// Small extents run fast and meet each other often; the rest reach vectorised loops and their
// tails.
int64_t draw_extent(Random& random) {
  const size_t percentile = random.below(100);
  if (percentile < 80) return random.between(1, 6);
  return percentile < 92 ? random.between(7, 20) : draw_boundary_extent(random);
}

int64_t draw_boundary_extent(Random& random) {
  if (random.chance(0.2)) return random.between(0, 1);
  return random.one_of({4, 8, 8, 16, 16, 32, 32, 64, 128}) + random.between(-1, 1);
}

int64_t draw_attribute(int64_t near, Random& random) {
  const size_t percentile = random.below(100);
  if (percentile < 30) return near + random.between(-2, 2);
  if (percentile < 80) return random.between(0, 3);
  return percentile < 92 ? random.between(-4, -1) : random.between(4, 9);
}

}  // namespace neuri

#include "infer/constraints.h"

#include <functional>
#include <set>
#include <stdexcept>
#include <utility>

#include "infer/forest.h"
#include "infer/row_set.h"

namespace neuri::infer {
namespace {

// Complexities. Besides these, a condition pays for its terms.
constexpr double kEquality = 1, kOrder = 1.5, kDivisibility = 2, kGuard = 2, kOperation = 1.5;
// A bound that is read off the examples says little about the next one.
constexpr double kArbitraryNumber = 4;
// Once nothing refuses a failing example for each unit that it costs, larger conditions are tried.
constexpr double kPoorYield = 1;

struct Condition {
  std::string text;
  double cost;
  RowSet refused;
};

class ConstraintSearch {
 public:
  ConstraintSearch(const Table& table, const std::vector<double>& worth)
      : table_(table),
        worth_(worth),
        failing_(table.rows),
        passing_(table.rows),
        usual_(table.rows) {
    for (uint32_t row = 0; row < table.rows; ++row) {
      (worth[row] > 0 ? passing_ : failing_).add(row);
      if (worth[row] >= 1) usual_.add(row), usual_rows_.push_back(row);
    }
    // The latest examples vary the most, and refute a wrong guess soonest.
    std::ranges::reverse(usual_rows_);
    std::set<Column> seen;
    for (const Term& term : table.terms) {
      if (seen.insert(term.values).second) terms_.push_back(&term);
    }
  }

  std::vector<std::string> run() {
    if (!failing_.any()) return {};
    for (const Term* a : terms_) add_bounds(*a);
    for (const Term* a : terms_) {
      for (const Term* b : terms_) {
        if (a != b) add_relations(*a, *b, a < b);
      }
    }
    add_guarded();
    add_arithmetic(nullptr);
    std::vector<Condition> chosen = cover();
    prune(chosen);
    std::vector<std::string> texts;
    for (const Condition& condition : chosen) texts.push_back(condition.text);
    return texts;
  }

 private:
  // `text` is a function, because most conditions are dismissed before they need one.
  template <typename Holds, typename Text>
  void add(double cost, Holds holds, Text text) {
    Condition condition{{}, cost, RowSet(table_.rows)};
    for (uint32_t row = 0; row < table_.rows; ++row) {
      if (!holds(row)) condition.refused.add(row);
    }
    if (!condition.refused.common(failing_)) return;
    condition.text = text();
    pool_.push_back(std::move(condition));
  }

  void add_bounds(const Term& term) {
    const Column& values = term.values;
    const auto compare = [&](const char* sign, int64_t number, double cost, auto test) {
      if (number == kUndefined) return;
      const bool arbitrary = number < -1 || number > 3;
      add(
          cost + term.cost + arbitrary * kArbitraryNumber,
          [&](uint32_t row) { return values[row] != kUndefined && test(values[row], number); },
          [&] { return term.text + sign + std::to_string(number); });
    };
    const auto [least, most] =
        std::ranges::minmax(usual_rows_, {}, [&](auto r) { return values[r]; });
    for (const int64_t bound : std::set<int64_t>{0, 1, 2, values[least]}) {
      compare(" >= ", bound, kEquality, std::greater_equal());
    }
    for (const int64_t bound : std::set<int64_t>{0, 1, values[most], values[0]}) {
      compare(" <= ", bound, kOrder, std::less_equal());
    }
    // With the first row's own value, any other row can be refused as a last resort.
    for (const int64_t value : std::set<int64_t>{0, 1, values[0]}) {
      compare(" == ", value, kEquality, std::equal_to());
    }
    for (const int64_t value : {0, 1}) compare(" != ", value, kOrder, std::not_equal_to());
    add(
        kDivisibility + term.cost,
        [&](uint32_t row) { return apply(Op::Modulo, values[row], 2) == 0; },
        [&] { return term.text + " % 2 == 0"; });
  }

  void add_relations(const Term& a, const Term& b, bool symmetric_too) {
    const auto relate = [&](double cost, auto test, std::string_view pattern) {
      const auto holds = [&](uint32_t row) {
        const int64_t x = a.values[row], y = b.values[row];
        return x != kUndefined && y != kUndefined && test(x, y);
      };
      // One that seldom holds is no use, even under a guard.
      const size_t tried = std::min<size_t>(usual_rows_.size(), 32);
      size_t held = 0;
      for (size_t i = 0; i < tried; ++i) held += holds(usual_rows_[i * usual_rows_.size() / tried]);
      if (held * 3 < tried) return;
      add(cost + a.cost + b.cost, holds, [&] {
        std::string text;
        for (const char c : pattern)
          text += c == 'A' ? a.text : c == 'B' ? b.text : std::string(1, c);
        return text;
      });
    };
    using I = int64_t;
    if (symmetric_too) {
      relate(kEquality, std::equal_to(), "A == B");
      relate(kDivisibility, std::not_equal_to(), "A != B");
      relate(
          kOrder, [](I x, I y) { return x == y || x == 1 || y == 1; },
          "A == B or A == 1 or B == 1");
      relate(kDivisibility, [](I x, I y) { return x + y >= 0; }, "A + B >= 0");
      relate(kDivisibility, [](I x, I y) { return x + y > 0; }, "A + B > 0");
    }
    relate(kOrder, [](I x, I y) { return x == y || x == 1; }, "A == B or A == 1");
    relate(kOrder, std::less_equal(), "A <= B");
    relate(kOrder, std::less(), "A < B");
    relate(kDivisibility, [](I x, I y) { return 2 * x <= y; }, "2 * A <= B");
    relate(kDivisibility, [](I x, I y) { return y && x % y == 0; }, "A % B == 0");
    relate(
        kDivisibility + kOperation,
        [](I x, I y) { return apply(Op::Modulo, x, apply(Op::Multiply, y, y)) == 0; },
        "A % (B * B) == 0");
  }

  // `guard or condition`, where the guard excuses every usual example that breaks the condition.
  void add_guarded() {
    const size_t unguarded = pool_.size();
    for (const Guard& guard : table_.guards) {
      RowSet unexcused(table_.rows);
      for (uint32_t row = 0; row < table_.rows; ++row) {
        if (!guard.values[row]) unexcused.add(row);
      }
      // The condition must have been seen to hold where it matters.
      constexpr size_t kWitnesses = 3;
      if (unexcused.common(passing_) < kWitnesses) continue;
      for (size_t i = 0; i < unguarded; ++i) {
        const RowSet& refused = pool_[i].refused;
        if (refused.meets(unexcused, usual_) || !refused.meets(unexcused, failing_)) continue;
        RowSet narrower = refused;
        narrower.keep(unexcused);
        if (narrower.common(passing_) == refused.common(passing_)) continue;
        const double cost = pool_[i].cost + (guard.on_axes ? kGuard / 2 : kGuard);
        pool_.push_back({guard.text + " or " + pool_[i].text, cost, std::move(narrower)});
      }
    }
  }

  // `a == b op c`; or, given some failing rows to refuse, `a <= b op c` and the like.
  void add_arithmetic(const Rows* unrefused) {
    Forest forest(table_);
    std::vector<std::pair<Id, int>> leaves;
    for (const Term* term : terms_) {
      leaves.emplace_back(forest.leaf(term - table_.terms.data()), term->cost);
    }
    const Id first_number = forest.constant(1);
    leaves.emplace_back(first_number, 0);
    leaves.emplace_back(forest.constant(2), 0);
    for (const Op op :
         {Op::Add, Op::Subtract, Op::Multiply, Op::Divide, Op::DivideUp, Op::Max, Op::Min}) {
      for (const auto& [b, b_cost] : leaves) {
        for (const auto& [c, c_cost] : leaves) {
          if ((commutes(op) ? b > c : b == c) || std::min(b, c) >= first_number) continue;
          const Id whole = forest.binary(op, b, c);
          const double cost = kOperation + b_cost + c_cost;
          const auto compare = [&](const Term& a, const char* sign, double base, auto test) {
            const auto holds = [&](uint32_t row) {
              const int64_t value = forest.value(whole, row);
              return value != kUndefined && a.values[row] != kUndefined &&
                     test(a.values[row], value);
            };
            if (unrefused && std::ranges::all_of(*unrefused, holds)) return;
            if (!std::ranges::all_of(usual_rows_, holds)) return;
            add(base + cost + a.cost, holds, [&] { return a.text + sign + forest.text(whole); });
          };
          const int64_t first = forest.value(whole, 0);
          for (size_t i = 0; i < terms_.size(); ++i) {
            const Term& a = *terms_[i];
            if (leaves[i].first == b || leaves[i].first == c || first == kUndefined) continue;
            if (!unrefused && a.values[0] == first) compare(a, " == ", kEquality, std::equal_to());
            if (!unrefused || op == Op::DivideUp || op == Op::Divide) continue;
            if (a.values[0] <= first) compare(a, " <= ", kOrder, std::less_equal());
            if (a.values[0] < first) compare(a, " < ", kOrder, std::less());
            if (a.values[0] >= first && op != Op::Subtract)
              compare(a, " >= ", kOrder, std::greater_equal());
          }
          // The number of pieces that an operator returns is such a constant.
          if (!unrefused && op == Op::DivideUp && first != kUndefined) {
            const Term number{std::to_string(first), 1, {}, Column(table_.rows, first)};
            compare(number, " == ", kEquality, std::equal_to());
          }
        }
      }
    }
  }

  std::vector<Condition> cover() {
    std::vector<Condition> chosen;
    RowSet unrefused = failing_, kept = passing_;
    bool enlarged = false;
    while (unrefused.any()) {
      const Condition* best = nullptr;
      double best_yield = 0;
      for (const Condition& condition : pool_) {
        const double refused = double(condition.refused.common(unrefused));
        if (refused <= best_yield * condition.cost || condition.refused.has(0)) continue;
        double cost = condition.cost;
        condition.refused.each_common(kept, [&](size_t row) { cost += worth_[row]; });
        if (refused > best_yield * cost) best = &condition, best_yield = refused / cost;
      }
      if (best_yield < kPoorYield && !std::exchange(enlarged, true)) {
        Rows rows;
        unrefused.each_common(unrefused, [&](size_t row) { rows.push_back(uint32_t(row)); });
        add_arithmetic(&rows);
        continue;
      }
      if (!best) throw std::invalid_argument("the first example both passes and fails");
      unrefused.remove(best->refused);
      kept.remove(best->refused);
      chosen.push_back(*best);
    }
    return chosen;
  }

  // Drops the conditions that later ones made needless, the dearest first.
  void prune(std::vector<Condition>& chosen) const {
    std::ranges::stable_sort(chosen, {}, [&](const Condition& condition) {
      double cost = condition.cost;
      condition.refused.each_common(passing_, [&](size_t row) { cost += worth_[row]; });
      return cost;
    });
    for (size_t i = chosen.size(); i-- > 0;) {
      RowSet alone = failing_;
      for (size_t other = 0; other < chosen.size(); ++other) {
        if (other != i) alone.remove(chosen[other].refused);
      }
      if (!alone.any()) chosen.erase(chosen.begin() + i);
    }
  }

  const Table& table_;
  const std::vector<double>& worth_;
  RowSet failing_, passing_, usual_;
  Rows usual_rows_;
  std::vector<const Term*> terms_;
  std::vector<Condition> pool_;
};

}  // namespace

std::vector<std::string> find_constraints(const Table& table, const std::vector<double>& worth) {
  return ConstraintSearch(table, worth).run();
}

}  // namespace neuri::infer

#include "infer/shapes.h"

#include <unordered_set>

#include "infer/bank.h"
#include "infer/polynomial.h"

namespace neuri::infer {
namespace {

// The bank of seven terms holds some 30,000 expressions, and takes a few milliseconds.
constexpr size_t kMostTerms = 7;
constexpr int kBankOperations = 2;
// With fewer distinct examples than this, something in a bank fits by chance.
constexpr size_t kEvidence = 10;
constexpr size_t kCaseEvidence = 2;  // The same, for one case of a conditional.
constexpr int kMostCases = 6, kMostSpecialCases = 3;

template <typename Test>
Rows those(const Rows& rows, Test test) {
  Rows kept;
  std::ranges::copy_if(rows, std::back_inserter(kept), test);
  return kept;
}

class ExtentSearch {
 public:
  ExtentSearch(const Table& table, const Rows& rows, const Rows& plain, const Column& target)
      : table_(table), forest_(table), target_(target), all_(rows), is_plain_(table.rows) {
    for (const uint32_t row : plain) is_plain_[row] = true;
    for (size_t term = 0; term < table.terms.size(); ++term) leaves_.push_back(forest_.leaf(term));
    for (const int64_t value : {1, 2, 0}) leaves_.push_back(forest_.constant(value));
  }

  std::string run() {
    if (const auto whole = solve(all_, kMostCases, kMostSpecialCases)) return forest_.text(*whole);
    const Rows plain = plain_of(all_);
    if (!plain.empty() && plain.size() < all_.size()) {
      if (const auto most = solve(plain, kMostCases, 1)) return forest_.text(*most);
    }
    near_misses_.push_back(forest_.constant(target_[all_[0]]));
    return forest_.text(closest(all_).front());
  }

 private:
  struct Case {
    size_t guard = 0;
    Id value = 0;
    size_t rows = 0;
  };

  Rows plain_of(const Rows& rows) const {
    return those(rows, [&](uint32_t row) { return is_plain_[row]; });
  }

  std::optional<Id> solve(const Rows& rows, int cases, int special_cases) {
    if (const auto found = leaf(rows)) return found;
    // Which axis an argument names explains most outputs that no one term does.
    if (const Case split = widest_case(rows, leaves_, true);
        cases && split.rows * 8 > rows.size()) {
      if (const auto rest = solve(outside(split, rows), cases - 1, special_cases)) {
        return forest_.choice(split.guard, split.value, *rest);
      }
    }
    if (const auto found = one_operation(rows)) return found;
    const Rows plain = plain_of(rows);
    const std::optional<Id> usual = search(plain.size() >= kEvidence ? plain : rows);
    if (usual && forest_.fits(*usual, rows, target_)) return usual;
    if (usual) near_misses_.push_back(*usual);
    if (!special_cases) return std::nullopt;
    std::vector<Id> candidates = closest(rows);
    if (const auto found = clamped(candidates.front(), rows)) return found;
    const Case split = widest_case(rows, candidates, false);
    if (!split.rows) return std::nullopt;
    const Rows others = outside(split, rows);
    const auto rest =
        plain_of(others).empty() ? leaf(others) : solve(others, cases, special_cases - 1);
    return rest ? std::optional(forest_.choice(split.guard, split.value, *rest)) : std::nullopt;
  }

  std::optional<Id> leaf(const Rows& rows) {
    // A number goes before a symbol that merely never varied, unless the rows are too few to tell.
    const Id number = forest_.constant(target_[rows[0]]);
    const bool steady = forest_.fits(number, rows, target_);
    if (steady && rows.size() >= kEvidence) return number;
    for (const Id id : leaves_) {
      if (forest_.fits(id, rows, target_)) return id;
    }
    return steady && target_[rows[0]] <= 2 ? std::optional(number) : std::nullopt;
  }

  std::optional<Id> one_operation(const Rows& rows) {
    for (const Op op : kBinaryOps) {
      for (const Id a : leaves_) {
        for (const Id b : leaves_) {
          // The latest examples vary the most, and refute a wrong guess soonest.
          const bool fits = std::all_of(rows.rbegin(), rows.rend(), [&](uint32_t row) {
            return apply(op, forest_.value(a, row), forest_.value(b, row)) == target_[row];
          });
          if (fits) return forest_.binary(op, a, b);
        }
      }
    }
    return std::nullopt;
  }

  // The symbols that the target depends on, and one row for each of their combinations. A symbol
  // can go if no two rows that agree on the rest differ in the target.
  std::pair<Symbols, Rows> dependencies(const Rows& rows) const {
    const auto mixed = [&](size_t symbol, uint32_t row) {
      uint64_t hash = (table_.terms[symbol].values[row] + (symbol << 32)) * 0x9e3779b97f4a7c15;
      return (hash ^ (hash >> 31)) * 0xbf58476d1ce4e5b9;
    };
    std::vector<uint64_t> keys(table_.rows);
    Symbols kept;
    for (size_t symbol = 0; symbol < table_.symbol_count; ++symbol) {
      kept[symbol] = true;
      for (const uint32_t row : rows) keys[row] += mixed(symbol, row);
    }
    for (size_t symbol = table_.symbol_count; symbol-- > 0;) {
      std::unordered_map<uint64_t, int64_t> seen;
      const bool matters = std::ranges::any_of(rows, [&](uint32_t row) {
        return seen.emplace(keys[row] - mixed(symbol, row), target_[row]).first->second !=
               target_[row];
      });
      if (matters) continue;
      kept[symbol] = false;
      for (const uint32_t row : rows) keys[row] -= mixed(symbol, row);
    }
    std::unordered_set<uint64_t> distinct;
    return {kept, those(rows, [&](uint32_t row) { return distinct.insert(keys[row]).second; })};
  }

  // The symbols come first, and then the caller's terms that use no others.
  std::vector<size_t> terms_over(const Symbols& symbols, const Rows& rows) const {
    std::vector<size_t> terms;
    for (size_t i = 0; i < table_.terms.size(); ++i) {
      const Term& term = table_.terms[i];
      const auto undefined = [&](uint32_t row) { return term.values[row] == kUndefined; };
      if ((term.symbols & ~symbols).none() && std::ranges::none_of(rows, undefined)) {
        terms.push_back(i);
      }
    }
    return terms;
  }

  std::optional<Id> search(const Rows& rows) {
    if (const auto found = leaf(rows)) return found;
    const auto [symbols, distinct] = dependencies(rows);
    if (const auto found = search(symbols, distinct)) return found;
    // A rounded quotient can hide a symbol's effect from all the pairs of rows that would show it.
    Symbols attributes = symbols;
    for (size_t symbol = table_.extent_count; symbol < table_.symbol_count; ++symbol) {
      attributes[symbol] = true;
    }
    if (attributes == symbols || attributes.count() > kMostTerms) return std::nullopt;
    return search(attributes, rows);
  }

  std::optional<Id> search(const Symbols& symbols, const Rows& distinct) {
    std::vector<size_t> terms = terms_over(symbols, distinct);
    if (terms.size() > kMostTerms) {
      // A term such as the number of elements stands for several symbols, which then make way.
      Symbols summed_up;
      for (const size_t term : terms) {
        if (term >= table_.symbol_count && symbols.count() > kMostTerms - 2) {
          summed_up |= table_.terms[term].symbols;
        }
      }
      std::erase_if(terms, [&](size_t term) { return term < summed_up.size() && summed_up[term]; });
      terms.resize(std::min(terms.size(), kMostTerms));
    }
    if (const auto small = Bank(forest_, terms, distinct, 1).find(target_)) return small;
    if (distinct.size() < kEvidence / 2) return std::nullopt;
    if (const auto found = fit_polynomial(forest_, terms, distinct, target_)) return found;
    if (const auto found = quotient(terms, distinct)) return found;
    const Bank bank(forest_, terms, distinct, kBankOperations);
    if (const auto found = bank.find(target_)) return found;
    return distinct.size() < kEvidence ? std::nullopt : bank.combine(target_);
  }

  // A quotient equals its dividend where the divisor is 1, so those rows give the dividend away.
  std::optional<Id> quotient(const std::vector<size_t>& terms, const Rows& rows) {
    for (const size_t term : terms) {
      const Column& divisors = table_.terms[term].values;
      const Rows undivided = those(rows, [&](uint32_t row) { return divisors[row] == 1; });
      std::vector<size_t> others = terms;
      std::erase(others, term);
      const auto dividend = fit_polynomial(forest_, others, undivided, target_);
      if (!dividend) continue;
      const Id divisor = forest_.leaf(term), one = forest_.constant(1);
      const Id steps = forest_.binary(Op::Subtract, *dividend, one);
      for (const Id guess :
           {forest_.binary(Op::Divide, *dividend, divisor),
            forest_.binary(Op::DivideUp, *dividend, divisor),
            forest_.binary(Op::Add, forest_.binary(Op::DivideUp, steps, divisor), one)}) {
        if (forest_.fits(guess, rows, target_)) return guess;
        if (const auto found = clamped(guess, rows)) return found;
        near_misses_.push_back(guess);
      }
    }
    return std::nullopt;
  }

  // `min(guess, …)` or `max(guess, …)`, for a guess that is mostly right and errs to one side.
  std::optional<Id> clamped(Id guess, const Rows& rows) {
    const auto error = [&](uint32_t row) { return forest_.value(guess, row) != target_[row]; };
    const Rows wrong = those(rows, error);
    if (wrong.empty() || wrong.size() * 3 > rows.size() * 2) return std::nullopt;
    const Op op = forest_.value(guess, wrong[0]) > target_[wrong[0]] ? Op::Min : Op::Max;
    const auto reachable = [&](uint32_t row) {
      return apply(op, forest_.value(guess, row), target_[row]) == target_[row];
    };
    if (!std::ranges::all_of(wrong, reachable)) return std::nullopt;
    const auto first_fitting = [&](const std::vector<Id>& limits) -> std::optional<Id> {
      for (const Id limit : limits) {
        if (!forest_.fits(limit, wrong, target_)) continue;
        const Id whole = forest_.binary(op, guess, limit);
        if (forest_.fits(whole, rows, target_)) return whole;
      }
      return std::nullopt;
    };
    if (const auto found = first_fitting(leaves_)) return found;
    if (plain_of(wrong).empty()) return std::nullopt;  // Oddities are not worth a search.
    std::vector<size_t> terms = terms_over(dependencies(rows).first, rows);
    terms.resize(std::min(terms.size(), kMostTerms));
    return first_fitting(Bank(forest_, terms, rows, kBankOperations).expressions());
  }

  // The leaves and near misses, with the one that is right most often first.
  std::vector<Id> closest(const Rows& rows) const {
    std::vector<Id> candidates = leaves_;
    candidates.insert(candidates.end(), near_misses_.begin(), near_misses_.end());
    const auto hits = [&](Id id) {
      return std::ranges::count_if(
          rows, [&](uint32_t row) { return forest_.value(id, row) == target_[row]; });
    };
    std::ranges::iter_swap(candidates.begin(), std::ranges::max_element(candidates, {}, hits));
    return candidates;
  }

  // The guard that covers most rows, among those under which some candidate is always right.
  Case widest_case(const Rows& rows, const std::vector<Id>& candidates, bool on_axes) const {
    Case best;
    for (const Id value : candidates) {
      const Rows wrong =
          those(rows, [&](uint32_t row) { return forest_.value(value, row) != target_[row]; });
      if (rows.size() - wrong.size() <= best.rows) continue;
      for (size_t guard = 0; guard < table_.guards.size(); ++guard) {
        if (on_axes && !table_.guards[guard].on_axes) continue;
        const auto holds = [&](uint32_t row) { return table_.guards[guard].values[row] != 0; };
        if (std::ranges::any_of(wrong, holds)) continue;
        const size_t covered = std::ranges::count_if(rows, holds);
        if (covered > best.rows && covered >= kCaseEvidence && covered < rows.size()) {
          best = {guard, value, covered};
        }
      }
    }
    return best;
  }

  Rows outside(const Case& split, const Rows& rows) const {
    return those(rows, [&](uint32_t row) { return !table_.guards[split.guard].values[row]; });
  }

  const Table& table_;
  Forest forest_;
  const Column& target_;
  const Rows& all_;
  std::vector<bool> is_plain_;
  std::vector<Id> leaves_, near_misses_;
};

}  // namespace

std::string fit_extent(const Table& table, const Rows& rows, const Rows& plain,
                       const Column& target) {
  return ExtentSearch(table, rows, plain, target).run();
}

}  // namespace neuri::infer

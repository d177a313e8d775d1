#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "ir/lexer.h"

namespace neuri {

constexpr size_t kMaxSymbols = 128;
using Symbol = uint8_t;
using Assignment = std::array<int64_t, kMaxSymbols>;
using ExprId = int32_t;

enum class Op : uint8_t {
  Constant,
  Variable,
  Add,
  Subtract,
  Multiply,
  Divide,
  Modulo,
  Min,
  Max,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  And,
  Or,
  Not,
  If,    // left ? right : alternative
  Pick,  // left chooses among `number` consecutive entries of the choice list, from `right`
};

constexpr bool is_comparison(Op op) { return op >= Op::Equal && op <= Op::LessEqual; }

// The integer expressions of one rule.
class Expressions {
 public:
  struct Term {
    Op op;
    ExprId left = 0, right = 0;
    int64_t number = 0;  // The constant, the symbol, If's alternative, or Pick's count.
  };
  using SymbolResolver = std::function<Symbol(std::string_view)>;

  ExprId parse(Lexer& lexer, const SymbolResolver& resolve);

  const Term& operator[](ExprId id) const { return terms_[id]; }
  // Empty after a division by zero, a pick out of range, or an overflow.
  std::optional<int64_t> value(ExprId id, const Assignment& symbols) const {
    bool defined = true;
    const int64_t result = evaluate(id, symbols, defined);
    return defined ? std::optional(result) : std::nullopt;
  }
  bool holds(ExprId id, const Assignment& symbols) const { return value(id, symbols).value_or(0); }
  // The operand that an If or a Pick selects.
  std::optional<ExprId> branch(ExprId id, const Assignment& symbols) const;
  void collect_symbols(ExprId id, std::vector<Symbol>& found) const;

 private:
  friend class ExpressionParser;
  int64_t evaluate(ExprId id, const Assignment& symbols, bool& defined) const;

  std::vector<Term> terms_;
  std::vector<ExprId> choices_;
};

}  // namespace neuri

#include "rules/expression.h"

namespace neuri {

class ExpressionParser {
 public:
  ExpressionParser(Expressions& pool, Lexer& lexer, const Expressions::SymbolResolver& resolve)
      : pool_(pool), lexer_(lexer), resolve_(resolve) {}

  ExprId conditional() {
    const ExprId chosen = disjunction();
    if (!accept("if")) return chosen;
    const ExprId condition = disjunction();
    lexer_.expect("else");
    return add({Op::If, condition, chosen, conditional()});
  }

 private:
  // Parsing and evaluation recurse once an operator, so this bounds the stack.
  static constexpr int kMaxOperators = 1000;

  bool accept(std::string_view text) {
    if (!lexer_.accept(text)) return false;
    if (++operators_ > kMaxOperators) throw FormatError("the expression is too long");
    return true;
  }

  ExprId add(Expressions::Term term) {
    pool_.terms_.push_back(term);
    return ExprId(pool_.terms_.size() - 1);
  }

  using Level = ExprId (ExpressionParser::*)();
  ExprId chain(Level operand, std::initializer_list<std::pair<std::string_view, Op>> operators) {
    for (ExprId left = (this->*operand)();;) {
      const auto* found =
          std::ranges::find_if(operators, [&](auto& op) { return accept(op.first); });
      if (found == operators.end()) return left;
      left = add({found->second, left, (this->*operand)()});
    }
  }

  ExprId disjunction() { return chain(&ExpressionParser::conjunction, {{"or", Op::Or}}); }
  ExprId conjunction() { return chain(&ExpressionParser::negation, {{"and", Op::And}}); }
  ExprId negation() { return accept("not") ? add({Op::Not, negation()}) : comparison(); }

  ExprId comparison() {
    const ExprId left = sum();
    if (accept("==")) return add({Op::Equal, left, sum()});
    if (accept("!=")) return add({Op::NotEqual, left, sum()});
    if (accept("<")) return add({Op::Less, left, sum()});
    if (accept("<=")) return add({Op::LessEqual, left, sum()});
    if (accept(">")) return add({Op::Less, sum(), left});
    if (accept(">=")) return add({Op::LessEqual, sum(), left});
    return left;
  }

  ExprId sum() { return chain(&ExpressionParser::product, {{"+", Op::Add}, {"-", Op::Subtract}}); }
  ExprId product() {
    return chain(&ExpressionParser::factor,
                 {{"*", Op::Multiply}, {"//", Op::Divide}, {"%", Op::Modulo}});
  }

  ExprId factor() {
    if (accept("-")) return add({Op::Subtract, add({Op::Constant}), factor()});
    if (lexer_.type() == Lexer::Type::Integer) return add({Op::Constant, 0, 0, lexer_.integer()});
    if (accept("(")) {
      const ExprId inner = conditional();
      lexer_.expect(")");
      return inner;
    }
    const std::string_view name = lexer_.word("an expression");
    return accept("(") ? function(name) : add({Op::Variable, 0, 0, resolve_(name)});
  }

  ExprId function(std::string_view name) {
    std::vector<ExprId> arguments;
    lexer_.list_until(")", [&] { arguments.push_back(conditional()); });
    if (name == "pick" && !arguments.empty()) {
      const ExprId first = ExprId(pool_.choices_.size());
      pool_.choices_.insert(pool_.choices_.end(), arguments.begin() + 1, arguments.end());
      return add({Op::Pick, arguments[0], first, int64_t(arguments.size() - 1)});
    }
    if ((name != "min" && name != "max") || arguments.size() != 2) {
      throw FormatError("the functions are min(a, b), max(a, b) and pick(i, ...)");
    }
    return add({name == "min" ? Op::Min : Op::Max, arguments[0], arguments[1]});
  }

  Expressions& pool_;
  Lexer& lexer_;
  const Expressions::SymbolResolver& resolve_;
  int operators_ = 0;
};

ExprId Expressions::parse(Lexer& lexer, const SymbolResolver& resolve) {
  return ExpressionParser(*this, lexer, resolve).conditional();
}

std::optional<ExprId> Expressions::branch(ExprId id, const Assignment& symbols) const {
  const Term& term = terms_[id];
  const std::optional<int64_t> selector = value(term.left, symbols);
  if (!selector) return std::nullopt;
  if (term.op == Op::If) return *selector ? term.right : ExprId(term.number);
  if (*selector < -term.number || *selector >= term.number) return std::nullopt;
  return choices_[term.right + *selector + (*selector < 0 ? term.number : 0)];
}

int64_t Expressions::evaluate(ExprId id, const Assignment& symbols, bool& defined) const {
  const Term& term = terms_[id];
  const auto of = [&](ExprId operand) {
    const Term& inner = terms_[operand];
    if (inner.op == Op::Variable) return symbols[inner.number];
    return inner.op == Op::Constant ? inner.number : evaluate(operand, symbols, defined);
  };
  switch (term.op) {
    case Op::Constant:
    case Op::Variable:
      return of(id);
    case Op::And:
      return of(term.left) && of(term.right);
    case Op::Or:
      return of(term.left) || of(term.right);
    case Op::Not:
      return !of(term.left);
    case Op::If:
    case Op::Pick: {
      const std::optional<ExprId> taken = branch(id, symbols);
      return taken ? of(*taken) : defined = false;
    }
    default:
      break;
  }
  const int64_t a = of(term.left), b = of(term.right);
  int64_t result = 0;
  switch (term.op) {
    case Op::Add:
      defined &= !__builtin_add_overflow(a, b, &result);
      return result;
    case Op::Subtract:
      defined &= !__builtin_sub_overflow(a, b, &result);
      return result;
    case Op::Multiply:
      defined &= !__builtin_mul_overflow(a, b, &result);
      return result;
    case Op::Min:
      return std::min(a, b);
    case Op::Max:
      return std::max(a, b);
    case Op::Equal:
      return a == b;
    case Op::NotEqual:
      return a != b;
    case Op::Less:
      return a < b;
    case Op::LessEqual:
      return a <= b;
    default:
      break;
  }
  if (b == 0 || a == std::numeric_limits<int64_t>::min()) return defined = false;
  // Python rounds toward minus infinity, and C++ toward zero.
  const bool adjust = a % b != 0 && (a < 0) != (b < 0);
  return term.op == Op::Divide ? a / b - adjust : a % b + (adjust ? b : 0);
}

void Expressions::collect_symbols(ExprId id, std::vector<Symbol>& found) const {
  const Term& term = terms_[id];
  if (term.op == Op::Constant) return;
  if (term.op == Op::Variable) {
    if (!std::ranges::count(found, term.number)) found.push_back(Symbol(term.number));
    return;
  }
  collect_symbols(term.left, found);
  if (term.op == Op::Pick) {
    for (int64_t i = 0; i < term.number; ++i) collect_symbols(choices_[term.right + i], found);
  } else if (term.op != Op::Not) {
    collect_symbols(term.right, found);
  }
  if (term.op == Op::If) collect_symbols(ExprId(term.number), found);
}

}  // namespace neuri

#include <unordered_map>

#include "ir/words.h"
#include "rules/rule.h"

namespace neuri {
namespace {

using TablePtr = std::shared_ptr<const DTypeTable>;
using Tables = std::unordered_map<std::string_view, TablePtr>;
// By the text that they were read from.
using Bodies = std::unordered_map<std::string, std::shared_ptr<const RuleBody>>;

[[noreturn]] void refuse(std::string_view name, const char* cause) {
  throw FormatError("'" + std::string(name) + "' " + cause);
}

void parse_row(Lexer& lexer, DTypeTable& table) {
  std::vector<DType> sides[2];
  for (auto& side : sides) {
    while (!lexer.at_line_end() && !lexer.at("->") && !lexer.at("grad")) {
      side.push_back(lexer.dtype());
      lexer.accept(",");
    }
    if (&side == sides) lexer.expect("->");
  }
  table.add(sides[0], sides[1], lexer.accept("grad"));
}

class EntryParser {
 public:
  EntryParser(Lexer& lexer, const Tables& tables) : lexer_(lexer), tables_(tables) {}

  Rule parse(Grade grade, std::string_view file, Bodies& bodies) {
    const size_t start = lexer_.offset(), first_line = lexer_.line();
    lexer_.advance();
    rule_.grade = grade;
    // What a name stands for is known only after the lines below.
    rule_.pattern = parse_call(lexer_, [&](std::string_view name) {
      arguments_.push_back(name);
      return Token{.kind = Kind::Int, .symbolic = true};
    });
    validate_call(*rule_.pattern);
    std::string body_text;
    size_t end = lexer_.previous_end();
    for (lexer_.end_statement(); lexer_.next_statement(); lexer_.end_statement()) {
      const size_t line_start = lexer_.offset();
      const bool is_dtypes = lexer_.at("row") || lexer_.at("dtypes");
      if (!line()) break;
      end = lexer_.previous_end();
      if (!is_dtypes) body_text.append(file.substr(line_start, end - line_start)) += '\n';
    }
    for (std::string_view name : arguments_) body_text.append(name) += ',';
    rule_.text = file.substr(start, end - start);
    const size_t next_line = lexer_.line();
    lexer_.blame_line(first_line);
    finish();
    lexer_.blame_line(next_line);
    auto& shared = bodies[std::move(body_text)];
    if (!shared) shared = std::make_shared<const RuleBody>(std::move(body_));
    rule_.body = shared;
    rule_.slots = shared->slots;
    rule_.outputs = shared->outputs;
    return std::move(rule_);
  }

 private:
  struct Declared {
    std::string_view name;
    Kind kind;
    Slot slot = {};
    size_t real = 0;
    bool used = false;
  };

  bool line() {
    if (lexer_.accept("tensor")) {
      tensor();
    } else if (lexer_.accept("require")) {
      require(expression());
    } else if (lexer_.accept("yields")) {
      output();
    } else if (lexer_.accept("row")) {
      parse_row(lexer_, own_rows_);
    } else if (lexer_.accept("dtypes")) {
      const auto found = tables_.find(lexer_.text());
      if (found == tables_.end()) lexer_.unexpected("the name of an earlier table");
      rule_.dtypes = found->second;
      lexer_.advance();
    } else if (lexer_.accept("example")) {
      example();
    } else if (lexer_.accept("traits")) {
      do trait();
      while (lexer_.accept(","));
    } else if (lexer_.accept("real")) {
      real();
    } else if (lexer_.accept("dtype")) {
      declare(Kind::DType);
    } else {
      if (!lexer_.at("table") && !lexer_.at("options") &&
          !std::ranges::count(kGradeNames, lexer_.text())) {
        lexer_.unexpected("a line of a rule, or the next rule");
      }
      return false;
    }
    return true;
  }

  Declared* find(std::string_view name) {
    const auto found = std::ranges::find(declared_, name, &Declared::name);
    return found == declared_.end() ? nullptr : &*found;
  }

  Declared& declare(Kind kind) {
    const std::string_view name = lexer_.word("a name");
    if (find(name)) refuse(name, "is declared twice");
    if (declared_.size() == kMaxColumns) refuse(name, "is one argument too many");
    return declared_.emplace_back(Declared{name, kind});
  }

  Symbol symbol(std::string_view name) {
    const size_t index = std::ranges::find(symbols_, name) - symbols_.begin();
    if (index == kMaxSymbols) refuse(name, "is one symbol too many");
    if (index == symbols_.size()) symbols_.push_back(name);
    return Symbol(index);
  }

  ExprId expression() {
    return body_.expressions.parse(lexer_, [&](std::string_view name) { return symbol(name); });
  }

  // Each side of an `and` is a constraint of its own, which the solver can mend alone.
  void require(ExprId id) {
    if (const auto term = body_.expressions[id]; term.op == Op::And) {
      require(term.left);
      return require(term.right);
    }
    body_.expressions.collect_symbols(id,
                                      body_.constraints.emplace_back(Constraint{id, {}}).symbols);
  }

  void tensor() {
    Slot& slot = declare(Kind::Tensor).slot;
    Shape shape;
    lexer_.expect("[");
    lexer_.list_until("]", [&] {
      const bool named = lexer_.type() == Lexer::Type::Word;
      shape.append(named ? symbol(lexer_.word("an extent")) : lexer_.integer());
      const int32_t extent = shape[shape.size() - 1];
      slot.extents.push_back(named ? ~extent : extent);
      if (named) body_.is_extent[extent] = true;
    });
    Domain& domain = slot.domain;
    domain.required = lexer_.accept("needs");
    if (!domain.required && !lexer_.accept("prefers")) return;
    if (lexer_.at("integers") || lexer_.at("distinct") || lexer_.at("coordinates")) {
      return range(domain);
    }
    domain.recipe = parse_call(lexer_);
    validate_recipe(*domain.recipe);
    if (domain.recipe->name() != words::literal) return;
    if (std::ranges::any_of(slot.extents, [](int32_t extent) { return extent < 0; })) {
      throw FormatError("a literal needs a tensor without symbols");
    }
    validate_source({.type = {DType::Float32, shape}, .recipe = domain.recipe});
  }

  void range(Domain& domain) {
    domain.range = Atom(lexer_.word("a recipe"));
    lexer_.expect("(");
    domain.low = expression();
    lexer_.expect(",");
    domain.high = expression();
    if (lexer_.accept(",")) {
      lexer_.expect("seed");
      lexer_.expect("=");
      const Token seed = Token::of(Kind::Int, lexer_.integer()).keyed(words::seed);
      const auto bound = [&](ExprId id) {
        std::vector<Symbol> used;
        body_.expressions.collect_symbols(id, used);
        if (!used.empty()) throw FormatError("a range with a seed has numbers for bounds");
        return Token::of(Kind::Int, body_.expressions.value(id, {}).value_or(0));
      };
      domain.recipe = flat_call(domain.range, {bound(domain.low), bound(domain.high), seed});
      validate_recipe(*domain.recipe);
    }
    lexer_.expect(")");
  }

  void real() {
    declare(Kind::Float).real = body_.reals.size();
    lexer_.expect("from");
    const double low = lexer_.real();
    lexer_.expect("to");
    const double high = lexer_.real();
    if (!(low <= high)) throw FormatError("the range is empty");
    body_.reals.emplace_back(low, high);
  }

  void output() {
    Output& output = body_.outputs.emplace_back();
    output.known = !lexer_.accept("?");
    if (!output.known) return;
    lexer_.expect("[");
    lexer_.list_until("]", [&] { output.extents.push_back(expression()); });
    if (output.extents.size() > Shape::kMaxRank) throw FormatError("the rank is too high");
  }

  void trait() {
    const size_t index = std::ranges::find(kTraitNames, lexer_.text()) - kTraitNames.begin();
    if (index == kTraitNames.size()) lexer_.unexpected("a trait");
    lexer_.advance();
    rule_.traits |= 1 << index;
    if (index >= kTensorTraits) return;
    lexer_.expect("(");
    Declared* tensor = find(lexer_.text());
    if (!tensor || tensor->kind != Kind::Tensor) lexer_.unexpected("a tensor declared above");
    tensor->slot.traits |= 1 << index;
    lexer_.advance();
    lexer_.expect(")");
  }

  void example() {
    auto& values = examples_.emplace_back();
    while (!lexer_.at_line_end()) {
      const Symbol named = symbol(lexer_.word("a symbol"));
      lexer_.expect("=");
      values.emplace_back(named, lexer_.integer());
      lexer_.accept(",");
    }
  }

  // Gives each name of the call its meaning, and counts the dtype columns.
  size_t resolve_arguments(std::bitset<kMaxSymbols>& bound) {
    Tokens tokens = rule_.pattern->tokens();
    size_t next = 0, columns = 0;
    for (Token& token : tokens) {
      if (!token.symbolic) continue;
      const std::string_view name = arguments_[next++];
      Declared* declared = find(name);
      if (!declared) {
        bound[token.number = symbol(name)] = true;
        continue;
      }
      if (std::exchange(declared->used, true)) refuse(name, "stands twice in the call");
      token.kind = declared->kind;
      if (token.kind == Kind::Tensor) {
        token.symbolic = false;
        declared->slot.column = uint8_t(columns++);
        body_.slots.push_back(std::move(declared->slot));
      } else {
        token.number = int64_t(token.kind == Kind::Float ? declared->real : columns++);
      }
    }
    rule_.pattern = make_call(rule_.api(), std::move(tokens));
    return columns;
  }

  void finish() {
    std::bitset<kMaxSymbols> bound = body_.is_extent;
    const size_t columns = resolve_arguments(bound);
    for (const Declared& declared : declared_) {
      if (!declared.used) refuse(declared.name, "is not in the call");
    }
    body_.symbol_count = symbols_.size();
    for (size_t i = 0; i < symbols_.size(); ++i) {
      if (!bound[i]) refuse(symbols_[i], "is neither an extent nor an integer of the call");
    }
    if (rule_.is_record() &&
        (!symbols_.empty() || std::ranges::any_of(rule_.pattern->tokens(), &Token::symbolic))) {
      throw FormatError("a record has no symbols");
    }
    if (!rule_.dtypes) {
      own_rows_.finish();
      rule_.dtypes = std::make_shared<const DTypeTable>(std::move(own_rows_));
    }
    const DTypeTable& table = *rule_.dtypes;
    if (!table.size() || table.input_count() != columns ||
        table.output_count() != body_.outputs.size()) {
      throw FormatError("this entry needs dtype rows with " + std::to_string(columns) +
                        " inputs and " + std::to_string(body_.outputs.size()) + " outputs");
    }
    for (const auto& values : examples_) {
      const size_t start = body_.examples.size();
      body_.examples.resize(start + symbols_.size(), 1);
      for (const auto& [named, value] : values) body_.examples[start + named] = value;
    }
  }

  Lexer& lexer_;
  const Tables& tables_;
  Rule rule_;
  RuleBody body_;
  DTypeTable own_rows_;
  std::vector<std::string_view> arguments_, symbols_;
  std::vector<Declared> declared_;
  std::vector<std::vector<std::pair<Symbol, int64_t>>> examples_;
};

void parse_table(Lexer& lexer, Tables& tables) {
  const std::string_view name = lexer.word("the table's name");
  auto table = std::make_shared<DTypeTable>();
  if (!tables.emplace(name, table).second) refuse(name, "is declared twice");
  for (lexer.end_statement(); lexer.next_statement() && lexer.accept("row");
       lexer.end_statement()) {
    parse_row(lexer, *table);
  }
  table->finish();
}

}  // namespace

RuleFile parse_rules(std::string_view text, const std::string& origin) {
  Lexer lexer(text);
  RuleFile file;
  Tables tables;
  Bodies bodies;
  lexer.locating_errors(origin, [&] {
    file.library = lexer.header("rules", kRuleFormatVersion);
    file.version = lexer.string();
    lexer.end_statement();
    while (lexer.next_statement()) {
      const size_t grade = std::ranges::find(kGradeNames, lexer.text()) - kGradeNames.begin();
      if (grade < kGradeNames.size()) {
        file.rules.push_back(EntryParser(lexer, tables).parse(Grade(grade), text, bodies));
      } else if (lexer.accept("table")) {
        parse_table(lexer, tables);
      } else if (lexer.accept("options")) {
        const CallPtr statement = parse_call(lexer);
        validate_call(*statement);
        file.options.emplace_back(statement->name(), options_of(*statement));
        lexer.end_statement();
      } else {
        lexer.unexpected("family, rule, record, table or options");
      }
    }
  });
  return file;
}

}  // namespace neuri

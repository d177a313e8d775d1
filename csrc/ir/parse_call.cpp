#include "ir/lexer.h"

namespace neuri {
namespace {

class ArgumentParser {
 public:
  ArgumentParser(Lexer& lexer, const NameResolver& resolve) : lexer_(lexer), resolve_(resolve) {}

  Tokens parse() {
    lexer_.expect("(");
    group(")");
    const bool has_state = lexer_.accept("{");
    if (has_state) group("}");
    if (has_state || lexer_.at("(")) {
      if (!has_state) tokens_.push_back(Token::of(Kind::Tuple));
      lexer_.expect("(");
      group(")");
    }
    return std::move(tokens_);
  }

 private:
  template <typename Item>
  int64_t container(Kind kind, std::string_view close, Item item) {
    const size_t start = tokens_.size();
    tokens_.push_back(Token::of(kind));
    const int64_t count = lexer_.list_until(close, item);
    return tokens_[start].number = count;
  }

  int64_t sequence(Kind kind, std::string_view close) {
    return container(kind, close, [&] { value(); });
  }

  void group(std::string_view close) {
    container(Kind::Tuple, close, [&] {
      Atom key;
      if (lexer_.peek() == '=') {
        key = lexer_.type() == Lexer::Type::String ? Atom(lexer_.string())
                                                   : Atom(lexer_.word("a keyword"));
        lexer_.expect("=");
      }
      const size_t start = tokens_.size();
      value();
      tokens_[start].key = key;
    });
  }

  void value() {
    const Lexer::Type type = lexer_.type();
    if (type == Lexer::Type::Integer || type == Lexer::Type::Real || lexer_.at("-") ||
        lexer_.at("inf") || lexer_.at("nan")) {
      tokens_.push_back(lexer_.number());
    } else if (type == Lexer::Type::String) {
      tokens_.push_back(Token::of_text(Kind::String, lexer_.string()));
    } else if (lexer_.accept("[")) {
      sequence(Kind::List, "]");
    } else if (lexer_.accept("(")) {
      sequence(Kind::Tuple, ")");
    } else if (lexer_.accept("...")) {
      tokens_.push_back(Token::of(Kind::Ellipsis));
    } else if (lexer_.accept("slice")) {
      lexer_.expect("(");
      if (sequence(Kind::Slice, ")") != 3) throw FormatError("slice takes start, stop and step");
    } else if (lexer_.accept("complex")) {
      lexer_.expect("(");
      const auto part = [&] { tokens_.push_back(Token::of_real(lexer_.real())); };
      if (container(Kind::Complex, ")", part) != 2) throw FormatError("complex takes two numbers");
    } else {
      if (type != Lexer::Type::Word) lexer_.unexpected("an argument");
      tokens_.push_back(named(lexer_.text()));
      lexer_.advance();
    }
  }

  Token named(std::string_view word) const {
    if (word == "None") return Token::of(Kind::None);
    if (word == "True" || word == "False") return Token::of(Kind::Bool, word == "True");
    if (const auto dtype = dtype_named(word)) return Token::of(Kind::DType, int64_t(*dtype));
    if (!is_identifier(word)) return Token::of_text(Kind::Name, word);
    return resolve_(word);
  }

  Lexer& lexer_;
  const NameResolver& resolve_;
  Tokens tokens_;
};

}  // namespace

bool is_reserved(std::string_view word) {
  for (std::string_view taken :
       {"None", "True", "False", "inf", "nan", "slice", "complex", "return"}) {
    if (word == taken) return true;
  }
  return dtype_named(word).has_value();
}

CallPtr parse_call(Lexer& lexer, const NameResolver& resolve) {
  const Atom name(lexer.word("a call"));
  return make_call(name, ArgumentParser(lexer, resolve).parse());
}

CallPtr parse_call(Lexer& lexer) {
  return parse_call(lexer, [](std::string_view name) -> Token {
    throw FormatError("expected a number, found '" + std::string(name) + "'");
  });
}

}  // namespace neuri

#include "ir/lexer.h"
#include "ir/literals.h"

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
    if (at_number(lexer_)) {
      number(read_number(lexer_));
    } else if (type == Lexer::Type::String) {
      tokens_.push_back(Token::of_text(Kind::String, lexer_.string()));
    } else if (lexer_.accept("[")) {
      sequence(Kind::List, "]");
    } else if (lexer_.accept("(")) {
      parenthesised();
    } else if (lexer_.accept("...") || lexer_.accept("Ellipsis")) {
      tokens_.push_back(Token::of(Kind::Ellipsis));
    } else if (lexer_.accept("slice")) {
      slice();
    } else {
      if (type != Lexer::Type::Word) lexer_.unexpected("an argument");
      tokens_.push_back(named(lexer_.text()));
      lexer_.advance();
    }
  }

  void number(Number first) {
    const Number whole = with_imaginary_part(lexer_, first);
    if (whole.kind != Kind::Complex) return tokens_.push_back(whole.token());
    tokens_.push_back(Token::of(Kind::Complex, 2));
    tokens_.push_back(Token::of_real(whole.value.real()));
    tokens_.push_back(Token::of_real(whole.value.imag()));
  }

  // The comma makes a tuple: (x) is x.
  void parenthesised() {
    const size_t start = tokens_.size();
    tokens_.push_back(Token::of(Kind::Tuple));
    if (lexer_.accept(")")) return;
    value();
    if (lexer_.accept(",")) {
      const int64_t others = lexer_.list_until(")", [&] { value(); });
      tokens_[start].number = 1 + others;
      return;
    }
    if (!lexer_.accept(")")) lexer_.unexpected("',' or ')'");
    tokens_.erase(tokens_.begin() + start);
    if (const Token only = tokens_[start]; only.is_number()) {
      tokens_.pop_back();
      number(Number::of(only));
    }
  }

  void slice() {
    const size_t start = tokens_.size();
    lexer_.expect("(");
    const int64_t given = sequence(Kind::Slice, ")");
    if (given < 1 || given > 3) throw FormatError("slice takes stop, or start, stop and step");
    if (given == 1) tokens_.insert(tokens_.begin() + start + 1, Token::of(Kind::None));
    if (given < 3) tokens_.push_back(Token::of(Kind::None));
    tokens_[start].number = 3;
  }

  Token named(std::string_view word) const {
    if (word == "None") return Token::of(Kind::None);
    if (word == "True" || word == "False") return Token::of(Kind::Bool, word == "True");
    if (const auto dtype = dtype_spelt(word)) return Token::of(Kind::DType, int64_t(*dtype));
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
       {"None", "Ellipsis", "True", "False", "inf", "nan", "slice", "complex", "return"}) {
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

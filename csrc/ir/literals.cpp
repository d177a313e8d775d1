#include "ir/literals.h"

#include <cctype>
#include <charconv>
#include <numbers>

namespace neuri {
namespace {

// "inf" of "math.inf". Empty unless the module is one that scripts take dtypes or constants from.
std::string_view member(std::string_view word) {
  const size_t dot = word.rfind('.');
  if (dot == std::string_view::npos) return {};
  for (std::string_view module :
       {"math", "np", "numpy", "torch", "tf", "tf.dtypes", "tensorflow"}) {
    if (word.substr(0, dot) == module) return word.substr(dot + 1);
  }
  return {};
}

std::optional<double> constant(std::string_view word) {
  const std::string_view name = member(word);
  if (word == "inf" || name == "inf") return INFINITY;
  if (word == "nan" || name == "nan") return NAN;
  if (name == "pi") return std::numbers::pi;
  if (name == "e") return std::numbers::e;
  return std::nullopt;
}

// Lower case and without underscores, or nothing if one of them is not between two digits.
std::optional<std::string> plain_digits(std::string_view text) {
  std::string plain;
  const bool has_base = has_base_prefix(text);
  const auto is_digit = [&](size_t i) {
    const unsigned char c = i < text.size() ? text[i] : 0;
    return has_base ? std::isalnum(c) : std::isdigit(c);
  };
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '_') {
      plain += text[i] >= 'A' && text[i] <= 'Z' ? char(text[i] - 'A' + 'a') : text[i];
    } else if (!is_digit(i - 1) || !is_digit(i + 1)) {
      return std::nullopt;
    }
  }
  return plain;
}

std::optional<double> real_of(std::string_view digits) {
  const char *first = digits.data(), *last = first + digits.size();
  double value = 0;
  auto result = std::from_chars(first, last, value);
  if (result.ec == std::errc::result_out_of_range) {  // 1e999 is infinite, and 1e-999 is zero.
    long double wide = 0;
    result = std::from_chars(first, last, wide);
    value = double(wide);
  }
  return result.ec == std::errc() && result.ptr == last ? std::optional(value) : std::nullopt;
}

std::optional<Number> integer_of(std::string_view digits) {
  int base = 10;
  if (has_base_prefix(digits)) {
    base = digits[1] == 'x' ? 16 : digits[1] == 'o' ? 8 : 2;
    digits.remove_prefix(2);
  }
  uint64_t magnitude = 0;
  const char* last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, magnitude, base);
  if (error == std::errc::result_out_of_range) {
    throw FormatError("an integer does not fit in 64 bits");
  }
  if (error != std::errc() || end != last) return std::nullopt;
  return Number{Kind::Int, magnitude, double(magnitude)};
}

std::optional<Number> number_of(Lexer::Type type, std::string_view text) {
  if (type == Lexer::Type::Word) {
    const auto value = constant(text);
    return value ? std::optional(Number{Kind::Float, 0, *value}) : std::nullopt;
  }
  if (type != Lexer::Type::Integer && type != Lexer::Type::Real) return std::nullopt;
  std::optional<std::string> digits = plain_digits(text);
  if (!digits) return std::nullopt;
  if (type == Lexer::Type::Integer) return integer_of(*digits);
  const bool imaginary = digits->ends_with('j');
  if (imaginary) digits->pop_back();
  const auto value = real_of(*digits);
  if (!value) return std::nullopt;
  return imaginary ? Number{Kind::Complex, 0, {0, *value}} : Number{Kind::Float, 0, *value};
}

// A tensor may be called `float`.
bool at_float_call(const Lexer& lexer) { return lexer.at("float") && lexer.peek() == '('; }

double float_argument(Lexer& lexer) {
  if (lexer.type() != Lexer::Type::String) return lexer.real();
  const std::string text = lexer.string();
  const auto digits = plain_digits(std::string_view(text).substr(text.starts_with('+')));
  const auto value = digits ? real_of(*digits) : std::nullopt;
  if (!value) throw FormatError("float takes a number, or a string such as \"inf\"");
  return *value;
}

Number unsigned_number(Lexer& lexer) {
  if (lexer.accept("(")) {
    const Number inner = with_imaginary_part(lexer, read_number(lexer));
    lexer.expect(")");
    return inner;
  }
  if (at_float_call(lexer)) {
    lexer.advance();
    lexer.expect("(");
    const double value = float_argument(lexer);
    lexer.expect(")");
    return {Kind::Float, 0, value};
  }
  if (lexer.accept("complex")) {
    lexer.expect("(");
    double parts[2] = {};
    size_t count = 0;
    lexer.list_until(")", [&] {
      if (count == 2) throw FormatError("complex takes two numbers");
      parts[count++] = lexer.real();
    });
    return {Kind::Complex, 0, {parts[0], parts[1]}};
  }
  const std::optional<Number> number = number_of(lexer.type(), lexer.text());
  if (!number) lexer.unexpected("a number");
  lexer.advance();
  return *number;
}

void append_utf8(std::string& text, uint32_t code) {
  const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  constexpr uint32_t kLeads[] = {0, 0xc0, 0xe0, 0xf0};
  text += char(kLeads[more] | code >> 6 * more);
  for (int i = more - 1; i >= 0; --i) text += char(0x80 | (code >> 6 * i & 0x3f));
}

// Takes the escape that `rest` starts with, after its backslash, and gives its code point.
uint32_t take_escape(std::string_view& rest) {
  if (const size_t known = std::string_view("\\\"'abfnrtv").find(rest[0]); known < 10) {
    rest.remove_prefix(1);
    return "\\\"'\a\b\f\n\r\t\v"[known];
  }
  const size_t hex = rest[0] == 'x' ? 2 : rest[0] == 'u' ? 4 : rest[0] == 'U' ? 8 : 0;
  const std::string_view digits = hex ? rest.substr(1, hex) : rest.substr(0, 3);
  uint32_t code = 0;
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), code, hex ? 16 : 8);
  if (error != std::errc() || size_t(end - digits.data()) < hex || code > 0x10ffff) {
    throw FormatError("unknown escape in a string");
  }
  rest.remove_prefix(size_t(end - rest.data()));
  return code;
}

}  // namespace

Number Number::of(const Token& token) {
  return {token.kind, token.kind == Kind::Int ? token.number : 0, token.real()};
}

Token Number::token() const {
  if (kind == Kind::Complex) throw FormatError("expected a real number");
  if (kind == Kind::Float) return Token::of_real(value.real());
  if (whole != int64_t(whole)) throw FormatError("an integer does not fit in 64 bits");
  return Token::of(Kind::Int, int64_t(whole));
}

bool has_base_prefix(std::string_view text) {
  return text.size() > 1 && text[0] == '0' &&
         std::string_view("xXoObB").find(text[1]) != std::string_view::npos;
}

bool at_number(const Lexer& lexer) {
  if (lexer.type() == Lexer::Type::Word) {
    return constant(lexer.text()) || lexer.at("complex") || at_float_call(lexer);
  }
  return lexer.type() == Lexer::Type::Integer || lexer.type() == Lexer::Type::Real ||
         lexer.at("-") || lexer.at("+");
}

Number read_number(Lexer& lexer) {
  bool negative = false;
  for (; lexer.at("-") || lexer.at("+"); lexer.advance()) negative ^= lexer.at("-");
  const Number number = unsigned_number(lexer);
  if (!negative) return number;
  if (number.kind == Kind::Int) return {Kind::Int, -number.whole, double(-number.whole)};
  return {number.kind, 0, -number.value};
}

Number with_imaginary_part(Lexer& lexer, Number real) {
  const bool minus = lexer.at("-");
  if (!minus && !lexer.at("+")) return real;
  lexer.advance();
  const Number other = read_number(lexer);
  if (real.kind == Kind::Complex || other.kind != Kind::Complex) {
    throw FormatError("a graph does no arithmetic; write the result");
  }
  const std::complex<double> left = real.value.real();
  return {Kind::Complex, 0, minus ? left - other.value : left + other.value};
}

std::string string_value(std::string_view lexeme) {
  const size_t quote = lexeme.find(lexeme.back());
  std::string_view rest = lexeme.substr(quote + 1, lexeme.size() - quote - 2);
  if (lexeme[0] == 'r' || lexeme[0] == 'R') return std::string(rest);
  std::string value;
  for (size_t slash; (slash = rest.find('\\')) != std::string_view::npos;) {
    value += rest.substr(0, slash);
    rest.remove_prefix(slash + 1);
    append_utf8(value, take_escape(rest));
  }
  return value += rest;
}

std::optional<DType> dtype_spelt(std::string_view word) {
  if (word.find('.') == std::string_view::npos) return dtype_named(word);
  // Whole names, since the libraries disagree: NumPy's `float` had 64 bits.
  constexpr std::pair<std::string_view, DType> kAliases[] = {
      {"torch.short", DType::Int16},        {"torch.int", DType::Int32},
      {"torch.long", DType::Int64},         {"torch.float", DType::Float32},
      {"torch.chalf", DType::Complex32},    {"torch.cfloat", DType::Complex64},
      {"torch.cdouble", DType::Complex128},
  };
  for (const auto& [alias, dtype] : kAliases) {
    if (word == alias) return dtype;
  }
  const std::string_view name = member(word);
  if (name == "bool_") return DType::Bool;
  if (name == "half") return DType::Float16;
  if (name == "double") return DType::Float64;
  return dtype_named(name);
}

}  // namespace neuri

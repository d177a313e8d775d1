#include "ir/lexer.h"

#include "ir/literals.h"

namespace neuri {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_word_character(char c) { return is_letter(c) || is_digit(c) || c == '.'; }
bool is_quote(char c) { return c == '"' || c == '\''; }
bool is_string_prefix(char c) { return c == 'r' || c == 'R' || c == 'u' || c == 'U'; }
bool is_blank(char c) { return c == ' ' || c == '\t'; }

template <typename Holds>
bool all_parts(std::string_view text, Holds holds) {
  for (size_t dot; (dot = text.find('.')) != std::string_view::npos; text.remove_prefix(dot + 1)) {
    if (!holds(text.substr(0, dot))) return false;
  }
  return holds(text);
}

bool is_alphanumeric(std::string_view text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](char c) { return is_letter(c) || is_digit(c); });
}

}  // namespace

bool is_utf8(std::string_view text) {
  for (size_t i = 0; i < text.size();) {
    const unsigned char lead = text[i++];
    const int length = std::countl_one(lead);
    if (length == 0) continue;
    if (length == 1 || length > 4 || i + length - 1 > text.size()) return false;
    uint32_t code = lead & (0x7f >> length);
    for (int k = 1; k < length; ++k) {
      if ((text[i] & 0xc0) != 0x80) return false;
      code = code << 6 | (text[i++] & 0x3f);
    }
    constexpr uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
    if (code < kLeast[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return false;
  }
  return true;
}

bool is_identifier(std::string_view text) { return is_alphanumeric(text) && is_letter(text[0]); }
bool is_state_key(std::string_view text) { return all_parts(text, is_alphanumeric); }
bool is_dotted_name(std::string_view text) {
  return text.find('.') != std::string_view::npos && all_parts(text, is_identifier);
}

Lexer::Lexer(std::string_view text) : source_(text), lexeme_(text.substr(0, 0)) {
  if (text.starts_with("\xef\xbb\xbf")) position_ = 3;
}

char Lexer::peek() const {
  size_t next = position_;
  while (next < source_.size() && is_blank(source_[next])) ++next;
  return next < source_.size() ? source_[next] : 0;
}

void Lexer::skip_blanks() {
  while (position_ < source_.size()) {
    const char c = source_[position_];
    if (c == '#') {
      position_ = std::min(source_.find_first_of("\r\n", position_), source_.size());
    } else if (is_blank(c) || source_.substr(position_, 2) == "\r\n") {
      ++position_;
    } else if ((c == '\n' || c == '\r') && depth_ > 0) {
      ++position_, ++line_;
    } else {
      return;
    }
  }
}

void Lexer::advance() {
  if (type_ == Type::Newline) ++line_;
  previous_end_ = position_;
  skip_blanks();
  const size_t start = position_;
  const char second = start + 1 < source_.size() ? source_[start + 1] : 0;
  if (start == source_.size()) {
    type_ = Type::End;
  } else if (const char c = source_[start]; is_quote(second) && is_string_prefix(c)) {
    ++position_;
    scan_string();
  } else if (is_letter(c)) {
    type_ = Type::Word;
    while (position_ < source_.size() && is_word_character(source_[position_])) ++position_;
  } else if (is_digit(c) || (c == '.' && is_digit(second))) {
    scan_number();
  } else if (is_quote(c)) {
    scan_string();
  } else if (c == '\n' || c == '\r') {
    type_ = Type::Newline;
    ++position_;
  } else {
    scan_symbol();
  }
  lexeme_ = source_.substr(start, position_ - start);
}

void Lexer::scan_number() {
  type_ = Type::Integer;
  const bool has_base = has_base_prefix(source_.substr(position_));
  for (char before = 0; position_ < source_.size(); before = source_[position_++]) {
    const char c = source_[position_];
    const bool exponent_sign = (c == '-' || c == '+') && (before == 'e' || before == 'E');
    if (!is_word_character(c) && (has_base || !exponent_sign)) break;
    if (!has_base && !is_digit(c) && c != '_') type_ = Type::Real;
  }
}

void Lexer::scan_string() {
  type_ = Type::String;
  const char quote = source_[position_++];
  for (; position_ < source_.size() && source_[position_] != '\n'; ++position_) {
    if (source_[position_] == quote) {
      ++position_;
      return;
    }
    if (source_[position_] == '\\') ++position_;
  }
  throw FormatError("a string is not closed");
}

void Lexer::scan_symbol() {
  type_ = Type::Symbol;
  const char c = source_[position_];
  if (c == '(' || c == '[' || c == '{') {
    if (depth_++ == 0) opened_on_line_ = line_;
    if (depth_ > kMaxNesting) throw FormatError("brackets are nested too deeply");
  } else if (c == ')' || c == ']' || c == '}') {
    depth_ = std::max(depth_ - 1, 0);
  } else if (c < '!' || c > '~') {
    const bool wide = source_.substr(0, 4).find('\0') != std::string_view::npos;
    throw FormatError(wide ? "the file is UTF-16 or binary; save it as UTF-8 text"
                           : "only strings and comments can hold anything but printable ASCII");
  } else if (c != ',') {
    for (std::string_view longer : {"...", "->", "//", "==", "!=", "<=", ">="}) {
      if (source_.substr(position_).starts_with(longer)) {
        position_ += longer.size();
        return;
      }
    }
  }
  ++position_;
}

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  advance();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) unexpected("'" + std::string(text) + "'");
}

void Lexer::unexpected(const std::string& expected) const {
  constexpr size_t kLongestQuote = 40;
  std::string found = "'" + std::string(lexeme_.substr(0, kLongestQuote)) + "'";
  if (at_line_end()) found = type_ == Type::End ? "the end of the file" : "the end of the line";
  if (depth_ > 0 && opened_on_line_ != line_) {
    found += " (inside the bracket opened on line " + std::to_string(opened_on_line_) + ")";
  }
  throw FormatError("expected " + expected + ", found " + found);
}

std::string_view Lexer::word(const char* what) {
  if (type_ != Type::Word) unexpected(what);
  const std::string_view found = lexeme_;
  advance();
  return found;
}

Token Lexer::number() { return read_number(*this).token(); }

int64_t Lexer::integer() {
  if (!at_number(*this) && !at("(")) unexpected("a whole number");
  const Token token = number();
  if (token.kind != Kind::Int) throw FormatError("expected a whole number");
  return token.number;
}

double Lexer::real() { return number().real(); }

std::string Lexer::string() {
  if (type_ != Type::String) unexpected("a string");
  std::string value;
  for (; type_ == Type::String; advance()) {
    const std::string part = string_value(lexeme_);
    if (!is_utf8(part)) throw FormatError("a string is not UTF-8");
    value += part;
  }
  return value;
}

DType Lexer::dtype() {
  const std::optional<DType> found = dtype_spelt(lexeme_);
  if (!found) unexpected("a dtype such as float32");
  advance();
  return *found;
}

bool Lexer::next_statement() {
  while (type_ == Type::Newline) advance();
  return type_ != Type::End;
}

void Lexer::end_statement() {
  if (!at_line_end()) unexpected("the end of the line");
}

Atom Lexer::header(std::string_view kind, int newest_version) {
  advance();
  next_statement();
  const std::string name = "neuri-" + std::string(kind), newest = std::to_string(newest_version);
  if (!accept("neuri") || !accept("-") || !accept(kind)) {
    unexpected("a first line such as '" + name + " " + newest + " torch'");
  }
  if (const int64_t version = integer(); version < 1 || version > newest_version) {
    throw FormatError("this is " + name + " version " + std::to_string(version) +
                      ", and this neuri reads versions 1 to " + newest);
  }
  if (!is_identifier(lexeme_)) unexpected("the library's name");
  return Atom(word("the library's name"));
}

void Lexer::locating_errors(const std::string& origin, const std::function<void()>& parse) {
  try {
    parse();
  } catch (const FormatError& error) {
    throw FormatError(origin + ":" + std::to_string(line_) + ": " + error.what());
  }
}

}  // namespace neuri

// The words and arguments that graph files and rule files share.
#pragma once

#include <functional>
#include <string>

#include "ir/call.h"

namespace neuri {

// Deep enough for any real argument, and shallow enough for the stack.
constexpr int kMaxNesting = 64;

bool is_utf8(std::string_view text);
bool is_identifier(std::string_view text);
bool is_dotted_name(std::string_view text);
// Such as "layers.0.bias".
bool is_state_key(std::string_view text);

class Lexer {
 public:
  enum class Type { Word, Integer, Real, String, Symbol, Newline, End };

  explicit Lexer(std::string_view text);

  Type type() const { return type_; }
  std::string_view text() const { return lexeme_; }
  // Where the current lexeme starts, and where the one before it ended.
  size_t offset() const { return size_t(lexeme_.data() - source_.data()); }
  size_t previous_end() const { return previous_end_; }
  bool at(std::string_view text) const { return lexeme_ == text; }
  bool at_line_end() const { return type_ == Type::Newline || type_ == Type::End; }
  // The first character of the next lexeme on this line, or 0.
  char peek() const;

  void advance();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view word(const char* what);
  int64_t integer();
  double real();
  Token number();
  std::string string();
  DType dtype();
  // Skips blank lines, and says whether a statement follows.
  bool next_statement();
  void end_statement();
  // Reads "neuri-KIND VERSION LIBRARY".
  Atom header(std::string_view kind, int newest_version);

  // Calls `item` for each comma-separated item up to `close`, and counts them.
  template <typename Item>
  int64_t list_until(std::string_view close, Item item) {
    int64_t count = 0;
    while (!accept(close)) {
      item();
      ++count;
      if (!at(close) && !accept(",")) unexpected("',' or '" + std::string(close) + "'");
    }
    return count;
  }

  [[noreturn]] void unexpected(const std::string& expected) const;
  // Runs `parse`, and puts the place in front of any FormatError.
  void locating_errors(const std::string& origin, const std::function<void()>& parse);
  // Errors of a whole statement or entry are found at its end, and belong to this line.
  void blame_line(size_t line) { line_ = line; }
  size_t line() const { return line_; }

 private:
  void skip_blanks();
  void scan_number();
  void scan_string();
  void scan_symbol();

  std::string_view source_, lexeme_;
  size_t position_ = 0, previous_end_ = 0, line_ = 1, opened_on_line_ = 0;
  int depth_ = 0;
  Type type_ = Type::Symbol;
};

// Gives the token for a bare name in an argument.
using NameResolver = std::function<Token(std::string_view)>;

// Whether arguments give this word a meaning, so that it cannot name a tensor or a symbol.
bool is_reserved(std::string_view word);

// Reads "NAME(ARGUMENTS)", or a layer's "NAME(ARGUMENTS){STATE}(ARGUMENTS)".
CallPtr parse_call(Lexer& lexer, const NameResolver& resolve);
// The same, for a call that cannot name tensors.
CallPtr parse_call(Lexer& lexer);

}  // namespace neuri

// Python's spellings of numbers, strings and dtypes.
#pragma once

#include <complex>

#include "ir/lexer.h"

namespace neuri {

struct Number {
  Kind kind;           // Int, Float or Complex.
  __int128 whole = 0;  // Of an Int. Wide, since -2^63 is the negation of a number beyond 64 bits.
  std::complex<double> value;

  static Number of(const Token& token);
  // For an Int or a Float.
  Token token() const;
};

// Whether the text starts with 0x, 0o or 0b.
bool has_base_prefix(std::string_view text);
bool at_number(const Lexer& lexer);
// Reads a number with its signs and parentheses, such as -(1_000), 0xff, 2j or float("inf").
Number read_number(Lexer& lexer);
// Reads the rest of 1+2j, if there is any.
Number with_imaginary_part(Lexer& lexer, Number real);

// What a string's lexeme stands for, with its prefix and quotes.
std::string string_value(std::string_view lexeme);

// Of float32, and of a library's name for it, such as torch.float32 or torch.float.
std::optional<DType> dtype_spelt(std::string_view word);

}  // namespace neuri

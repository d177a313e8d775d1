#pragma once

#include <bitset>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace neuri::infer {

// The value of a division by zero, or of a pick out of range.
constexpr int64_t kUndefined = std::numeric_limits<int64_t>::min();

using Column = std::vector<int64_t>;  // A value for each example.
using Rows = std::vector<uint32_t>;   // Some of the examples.
using Symbols = std::bitset<128>;

// A symbol, or an expression that the caller has evaluated. Its text can stand as an operand.
struct Term {
  std::string text;
  int cost;
  Symbols symbols;
  Column values;
};

// A condition that holds where its value is not 0.
struct Guard {
  std::string text, opposite;
  Column values;
  bool on_axes = false;
};

// The examples of one operator.
struct Table {
  size_t rows = 0;
  // The first terms are the symbols, and the first of those are extents.
  size_t symbol_count = 0, extent_count = 0;
  std::vector<Term> terms;
  std::vector<Guard> guards;

  // Adds each guard's opposite, and tests of each symbol for the values that operators single out.
  void complete_guards();
};

}  // namespace neuri::infer

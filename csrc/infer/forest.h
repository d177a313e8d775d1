#pragma once

#include <algorithm>
#include <array>

#include "infer/table.h"

namespace neuri::infer {

// NeuRI's grammar, with two operations that shapes use often: division that rounds up, and the
// broadcast of two extents.
enum class Op : uint8_t {
  Add,
  Subtract,
  Multiply,
  Divide,
  DivideUp,
  Min,
  Max,
  Broadcast,
  Modulo,
  Leaf,
  Constant,
  If,
};

inline constexpr std::array kBinaryOps = {Op::Add,    Op::Subtract, Op::Multiply,
                                          Op::Divide, Op::DivideUp, Op::Broadcast,
                                          Op::Min,    Op::Max,      Op::Modulo};

constexpr bool commutes(Op op) {
  return op == Op::Add || op == Op::Multiply || op == Op::Min || op == Op::Max;
}

// Rounds down, as Python does.
inline int64_t floor_divide(int64_t a, int64_t b) {
  const int64_t quotient = a / b;
  return quotient - (quotient * b != a && (a < 0) != (b < 0));
}

inline int64_t apply(Op op, int64_t a, int64_t b) {
  // No shape comes near this, and a product of two values below it cannot overflow.
  constexpr int64_t kLargest = int64_t{1} << 31;
  if (a <= -kLargest || a >= kLargest || b <= -kLargest || b >= kLargest) return kUndefined;
  switch (op) {
    case Op::Add:
      return a + b;
    case Op::Subtract:
      return a - b;
    case Op::Multiply:
      return a * b;
    case Op::Divide:
      return b ? floor_divide(a, b) : kUndefined;
    case Op::DivideUp:
      return b ? floor_divide(a + b - 1, b) : kUndefined;
    case Op::Modulo:
      return b ? a - floor_divide(a, b) * b : kUndefined;
    case Op::Min:
      return std::min(a, b);
    case Op::Max:
      return std::max(a, b);
    default:
      return a == 1 ? b : a;
  }
}

using Id = uint32_t;

// Expressions over the terms of a table.
class Forest {
 public:
  explicit Forest(const Table& table) : table_(table) {}

  Id leaf(size_t term) { return add({Op::Leaf, 0, 0, int64_t(term)}); }
  Id constant(int64_t value) { return add({Op::Constant, 0, 0, value}); }
  Id binary(Op op, Id left, Id right) { return add({op, left, right, 0}); }
  Id choice(size_t guard, Id then, Id otherwise) {
    return add({Op::If, then, otherwise, int64_t(guard)});
  }

  const Table& table() const { return table_; }
  int64_t value(Id id, uint32_t row) const;
  bool fits(Id id, const Rows& rows, const Column& target) const {
    return std::ranges::all_of(rows, [&](uint32_t row) { return value(id, row) == target[row]; });
  }
  // In the syntax of rule files, bracketed if it binds less tightly than `context`.
  std::string text(Id id, int context = 0) const;

  static constexpr int kSum = 1, kProduct = 2, kOperand = 3;

 private:
  struct Node {
    Op op;
    Id left, right;
    int64_t number;  // The term, the constant or the guard.
  };

  Id add(Node node) {
    nodes_.push_back(node);
    return Id(nodes_.size() - 1);
  }

  const Table& table_;
  std::vector<Node> nodes_;
};

}  // namespace neuri::infer

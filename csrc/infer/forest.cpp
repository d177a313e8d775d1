#include "infer/forest.h"

namespace neuri::infer {

int64_t Forest::value(Id id, uint32_t row) const {
  const Node& node = nodes_[id];
  switch (node.op) {
    case Op::Leaf:
      return table_.terms[node.number].values[row];
    case Op::Constant:
      return node.number;
    case Op::If:
      return value(table_.guards[node.number].values[row] ? node.left : node.right, row);
    default:
      return apply(node.op, value(node.left, row), value(node.right, row));
  }
}

std::string Forest::text(Id id, int context) const {
  const Node& node = nodes_[id];
  const auto left = [&](int binding) { return text(node.left, binding); };
  const auto right = [&](int binding) { return text(node.right, binding); };
  const auto bound = [&](int binding, const std::string& whole) {
    return binding < context ? "(" + whole + ")" : whole;
  };
  switch (node.op) {
    case Op::Leaf:
      return table_.terms[node.number].text;
    case Op::Constant:
      return bound(node.number < 0 ? 0 : kOperand, std::to_string(node.number));
    case Op::Add:
      return bound(kSum, left(kSum) + " + " + right(kSum));
    case Op::Subtract:
      return bound(kSum, left(kSum) + " - " + right(kProduct));
    case Op::Multiply:
      return bound(kProduct, left(kProduct) + " * " + right(kOperand));
    case Op::Divide:
      return bound(kProduct, left(kProduct) + " // " + right(kOperand));
    case Op::DivideUp:
      return bound(kProduct,
                   "(" + left(kSum) + " + " + right(kSum) + " - 1) // " + right(kOperand));
    case Op::Modulo:
      return bound(kProduct, left(kProduct) + " % " + right(kOperand));
    case Op::Min:
      return "min(" + left(0) + ", " + right(0) + ")";
    case Op::Max:
      return "max(" + left(0) + ", " + right(0) + ")";
    case Op::Broadcast:
      return bound(0, left(kSum) + " if " + left(kSum) + " != 1 else " + right(0));
    default:
      return bound(0, left(kSum) + " if " + table_.guards[node.number].text + " else " + right(0));
  }
}

}  // namespace neuri::infer

#pragma once

#include <bit>
#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include "ir/atom.h"
#include "ir/type.h"

namespace neuri {

// Digests depend on these numbers, so a new kind (such as a nested region) goes at the end.
enum class Kind : uint8_t {
  None,
  Ellipsis,
  Bool,
  Int,
  Float,
  String,
  DType,
  Name,
  Tensor,  // The n-th such token of a call stands for its node's n-th operand.
  List,
  Tuple,
  Slice,
  Complex,
};

constexpr bool is_container(Kind kind) { return kind >= Kind::List && kind <= Kind::Complex; }

// Arguments are a tree, stored flat in prefix order so that copying or matching one is a loop.
struct Token {
  Kind kind = Kind::None;
  // In a rule's pattern: `number` names a symbol of this kind, not a value.
  bool symbolic = false;
  Atom key = {};   // The keyword, if the argument has one.
  Atom text = {};  // Of a String or a Name.
  // The value of a Bool, Int or DType; the bits of a Float; the children of a container.
  int64_t number = 0;

  static Token of(Kind kind, int64_t number = 0) { return {.kind = kind, .number = number}; }
  static Token of_real(double value) {
    return of(Kind::Float, std::bit_cast<int64_t>(std::isnan(value) ? double(NAN) : value));
  }
  static Token of_text(Kind kind, std::string_view text) {
    return {.kind = kind, .text = Atom(text)};
  }

  Token keyed(Atom keyword) const {
    Token copy = *this;
    copy.key = keyword;
    return copy;
  }
  bool is_number() const { return kind == Kind::Int || kind == Kind::Float; }
  double real() const {
    return kind == Kind::Float ? std::bit_cast<double>(number) : double(number);
  }
  bool operator==(const Token&) const = default;
};

using Tokens = std::vector<Token>;

// The index just past the argument that starts at `start`.
size_t end_of(const Tokens& tokens, size_t start);

// A name with arguments: an operator, a recipe for values, or a step of the plan. The tokens are
// one tuple of arguments, or three for a layer: constructor, state, call.
class Call {
 public:
  Call(Atom name, Tokens tokens);

  Atom name() const { return name_; }
  const Tokens& tokens() const { return tokens_; }
  bool is_layer() const { return last_group_ != 0; }
  // Where the tuple of the call's own arguments starts.
  size_t last_group() const { return last_group_; }
  size_t tensor_count() const { return tensor_count_; }
  uint64_t hash() const { return hash_; }
  // The hash without the values that a rule can make symbols: integers, floats and dtypes.
  uint64_t form() const { return form_; }

  // Where each of the call's own arguments starts.
  std::vector<size_t> arguments() const;
  const Token* keyword(Atom key) const;
  // The tokens without the call's own argument that starts at `start`, or with one more at the end.
  Tokens without(size_t start) const;
  Tokens with(std::span<const Token> argument) const;
  // How many operands come before the token at `index`.
  size_t tensors_before(size_t index) const;

 private:
  Atom name_;
  Tokens tokens_;
  size_t last_group_ = 0;
  size_t tensor_count_ = 0;
  uint64_t hash_;
  uint64_t form_;
};

using CallPtr = std::shared_ptr<const Call>;

inline CallPtr make_call(Atom name, Tokens tokens) {
  return std::make_shared<const Call>(name, std::move(tokens));
}

// A call whose arguments are all scalars.
CallPtr flat_call(Atom name, std::initializer_list<Token> arguments);

}  // namespace neuri

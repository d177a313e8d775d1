#include "ir/call.h"

namespace neuri {

size_t end_of(const Tokens& tokens, size_t start) {
  for (int64_t pending = 1; pending > 0; --pending, ++start) {
    if (is_container(tokens[start].kind)) pending += tokens[start].number;
  }
  return start;
}

Call::Call(Atom name, Tokens tokens) : name_(name), tokens_(std::move(tokens)) {
  uint64_t values = 0;
  form_ = name.hash();
  for (const Token& token : tokens_) {
    const bool open = token.is_number() || token.kind == Kind::DType || token.kind == Kind::Tensor;
    const uint64_t names = token.key.hash() * 3 + token.text.hash();
    form_ = mix(form_, names + (open ? 0 : uint64_t(token.number) << 8) + uint64_t(token.kind));
    if (open) values = mix(values, token.number);
    tensor_count_ += token.kind == Kind::Tensor;
  }
  hash_ = mix(form_, values);
  for (size_t next = end_of(tokens_, 0); next < tokens_.size(); next = end_of(tokens_, next)) {
    last_group_ = next;
  }
}

std::vector<size_t> Call::arguments() const {
  std::vector<size_t> starts;
  for (size_t i = last_group_ + 1; i < tokens_.size(); i = end_of(tokens_, i)) starts.push_back(i);
  return starts;
}

const Token* Call::keyword(Atom key) const {
  for (size_t i = last_group_ + 1; i < tokens_.size(); ++i) {
    if (tokens_[i].key == key) return &tokens_[i];
  }
  return nullptr;
}

Tokens Call::without(size_t start) const {
  Tokens rest = tokens_;
  rest.erase(rest.begin() + start, rest.begin() + end_of(tokens_, start));
  --rest[last_group_].number;
  return rest;
}

Tokens Call::with(std::span<const Token> argument) const {
  Tokens longer = tokens_;
  longer.insert(longer.end(), argument.begin(), argument.end());
  ++longer[last_group_].number;
  return longer;
}

size_t Call::tensors_before(size_t index) const {
  return std::count_if(tokens_.begin(), tokens_.begin() + index,
                       [](const Token& token) { return token.kind == Kind::Tensor; });
}

CallPtr flat_call(Atom name, std::initializer_list<Token> arguments) {
  Tokens tokens;
  tokens.reserve(arguments.size() + 1);
  tokens.push_back(Token::of(Kind::Tuple, int64_t(arguments.size())));
  for (const Token& argument : arguments) tokens.push_back(argument);
  return make_call(name, std::move(tokens));
}

}  // namespace neuri

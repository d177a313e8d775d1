#include "rules/options.h"

namespace neuri {
namespace {

// Moves the arguments of the first group that `leaves` picks into a group of their own.
template <typename Leaves>
std::pair<Tokens, Tokens> partition(const Tokens& tokens, Leaves leaves) {
  Tokens sides[2] = {{Token::of(Kind::Tuple)}, {Token::of(Kind::Tuple)}};
  const size_t end = end_of(tokens, 0);
  for (size_t start = 1; start < end; start = end_of(tokens, start)) {
    const auto argument = std::span(tokens).subspan(start, end_of(tokens, start) - start);
    Tokens& side = sides[leaves(argument)];
    side.insert(side.end(), argument.begin(), argument.end());
    ++side[0].number;
  }
  sides[0].insert(sides[0].end(), tokens.begin() + end, tokens.end());
  return {std::move(sides[0]), std::move(sides[1])};
}

}  // namespace

Options options_of(const Call& statement) {
  Options options;
  const Tokens& tokens = statement.tokens();
  for (size_t start : statement.arguments()) {
    const Token& list = tokens[start];
    if (statement.is_layer() || !list.key || list.kind != Kind::List || list.number == 0) {
      throw FormatError("an option is written name=[value, ...]");
    }
    Option& option = options.emplace_back(Option{list.key, {}});
    for (size_t i = start + 1, end = end_of(tokens, start); i < end; i = end_of(tokens, i)) {
      option.values.emplace_back(tokens.begin() + i, tokens.begin() + end_of(tokens, i))[0].key =
          list.key;
    }
  }
  return options;
}

SplitCall split_options(const CallPtr& call, const Options& options) {
  if (options.empty()) return {call, nullptr};
  auto [bare, chosen] = partition(call->tokens(), [&](std::span<const Token> argument) {
    return std::ranges::count(options, argument[0].key, &Option::key) &&
           !std::ranges::count(argument, Kind::Tensor, &Token::kind);
  });
  if (chosen.size() == 1) return {call, nullptr};
  return {make_call(call->name(), std::move(bare)), make_call(call->name(), std::move(chosen))};
}

CallPtr with_options(const CallPtr& bare, const CallPtr& chosen) {
  if (!chosen || chosen->name() != bare->name()) return bare;
  const auto is_chosen = [&](std::span<const Token> argument) {
    return argument[0].key && chosen->keyword(argument[0].key);
  };
  Tokens tokens = partition(bare->tokens(), is_chosen).first;
  const Tokens& added = chosen->tokens();
  tokens.insert(tokens.begin() + end_of(tokens, 0), added.begin() + 1, added.end());
  tokens[0].number += added[0].number;
  return make_call(bare->name(), std::move(tokens));
}

CallPtr choose_option(Atom api, const CallPtr& chosen, const Tokens& argument) {
  const CallPtr alone = make_call(api, flat_call(api, {})->with(argument));
  return chosen && chosen->name() == api ? with_options(chosen, alone) : alone;
}

}  // namespace neuri

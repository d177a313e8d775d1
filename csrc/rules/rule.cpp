#include "rules/rule.h"

#include "ir/words.h"

namespace neuri {
namespace {

// Few enough that a worker's cache of input values is hit, and that equal mutants are noticed.
constexpr size_t kRecipeSeeds = 16;

bool is_random(Atom recipe) {
  return recipe != words::literal && recipe != words::full && recipe != words::file;
}

double draw_real(std::pair<double, double> bounds, Random& random) {
  const auto [low, high] = bounds;
  // Kernels have special paths for these: pow for the halves and small integers, norms for inf.
  constexpr double kNotable[] = {0,   1,   2,    3,   -1,   -2, 0.5,      -0.5,
                                 1.5, 0.1, 0.25, 0.9, 1e-5, 10, INFINITY, -INFINITY};
  for (int attempt = 0; attempt < 4; ++attempt) {
    const double value = random.pick(kNotable);
    if (value >= low && value <= high) return value;
  }
  constexpr double kUsual = 8;
  const double from = std::clamp(-kUsual, low, high), to = std::clamp(kUsual, low, high);
  if (from == to) return from;
  return std::clamp(std::round((from + random.unit() * (to - from)) * 100) / 100, low, high);
}

// Whether every value of the recipe lies from `low` to `high`.
bool lies_within(const Call& recipe, double low, double high, bool whole) {
  const Tokens& tokens = recipe.tokens();
  const Atom name = recipe.name();
  if (words::is_range(name)) {
    return tokens[1].real() >= low && tokens[2].real() - 1 <= high;
  }
  if (name != words::literal && name != words::full && (whole || name != words::uniform)) {
    return false;
  }
  return std::all_of(tokens.begin() + 1, tokens.end(), [&](const Token& token) {
    const bool usable = token.kind != Kind::Complex && (!whole || token.kind != Kind::Float);
    return token.key || (usable && token.real() >= low && token.real() <= high);
  });
}

bool same_but_for_seed(const Call& a, const Call& b) {
  const auto arguments = [](const Call& recipe) {
    const Tokens& tokens = recipe.tokens();
    return std::span(tokens).subspan(1, tokens.size() - 1 - bool(tokens.back().key));
  };
  return a.name() == b.name() && std::ranges::equal(arguments(a), arguments(b));
}

}  // namespace

CallPtr reseeded(const Call& recipe, Random& random) {
  Tokens tokens = recipe.tokens();
  if (!tokens.back().key) {
    tokens.push_back(Token::of(Kind::Int).keyed(words::seed));
    ++tokens[0].number;
  }
  tokens.back().number = int64_t(random.below(kRecipeSeeds));
  return is_random(recipe.name()) ? make_call(recipe.name(), std::move(tokens))
                                  : std::make_shared<const Call>(recipe);
}

CallPtr default_recipe(Random& random) {
  static const std::array<CallPtr, kRecipeSeeds> recipes = [] {
    std::array<CallPtr, kRecipeSeeds> all;
    for (size_t seed = 0; seed < all.size(); ++seed) {
      all[seed] =
          flat_call(words::normal, {Token::of(Kind::Int, int64_t(seed)).keyed(words::seed)});
    }
    return all;
  }();
  return random.pick(recipes);
}

bool Rule::accepts_types(const Call& call, std::span<const Operand> operands,
                         Solution& found) const {
  std::bitset<kMaxSymbols> bound;
  const auto bind = [&](size_t symbol, int64_t value) {
    if (bound[symbol]) return found.symbols[symbol] == value;
    bound[symbol] = true;
    found.symbols[symbol] = value;
    return true;
  };
  const Tokens &expected = pattern->tokens(), &given = call.tokens();
  if (expected.size() != given.size() || operands.size() != slots.size()) return false;
  std::array<DType, kMaxColumns> columns;
  for (size_t i = 0; i < slots.size(); ++i) {
    const TensorType& type = *operands[i].type;
    if (type.rank() != slots[i].extents.size()) return false;
    for (size_t axis = 0; axis < type.rank(); ++axis) {
      const int32_t extent = slots[i].extents[axis];
      if (!(extent < 0 ? bind(~extent, type.shape[axis]) : extent == type.shape[axis]))
        return false;
    }
    columns[slots[i].column] = type.dtype;
  }
  for (size_t i = 0; i < given.size(); ++i) {
    const Token &want = expected[i], &have = given[i];
    if (!want.symbolic) {
      if (want != have) return false;
    } else if (want.kind != have.kind) {
      return false;
    } else if (want.kind == Kind::Int) {
      if (!bind(want.number, have.number)) return false;
    } else if (want.kind == Kind::Float) {
      const auto [low, high] = body->reals[want.number];
      if (!(have.real() >= low && have.real() <= high)) return false;
    } else {
      columns[want.number] = DType(have.number);
    }
  }
  for (const Constraint& constraint : body->constraints) {
    if (!body->expressions.holds(constraint.expression, found.symbols)) return false;
  }
  const std::optional<size_t> row = dtypes->find(columns.data());
  found.row = row.value_or(0);
  return row.has_value();
}

bool Rule::accepts(const Call& call, std::span<const Operand> operands, Solution& found) const {
  if (!accepts_types(call, operands, found)) return false;
  for (size_t i = 0; i < slots.size(); ++i) {
    if (!values_suit(i, found, operands[i].source)) return false;
  }
  return true;
}

bool Rule::values_suit(size_t slot, const Solution& solution, const Source* source) const {
  const Domain& domain = slots[slot].domain;
  if (!domain.required || operand_type(slot, solution).shape.elements() == 0) return true;
  if (!source) return false;
  const Call& given = *source->recipe;
  if (!domain.range) {
    const Tokens& bounds = domain.recipe->tokens();
    return domain.recipe->name() == words::uniform
               ? lies_within(given, bounds[1].real(), bounds[2].real(), false)
               : same_but_for_seed(*domain.recipe, given);
  }
  const auto low = body->expressions.value(domain.low, solution.symbols);
  const auto high = body->expressions.value(domain.high, solution.symbols);
  if (!low || !high) return false;
  if (domain.range == words::integers)
    return lies_within(given, double(*low), double(*high) - 1, true);
  return given.name() == domain.range && given.tokens()[1].number == *low &&
         given.tokens()[2].number == *high;
}

TensorType Rule::operand_type(size_t slot, const Solution& solution) const {
  TensorType type{dtypes->input(solution.row, slots[slot].column), {}};
  for (int32_t extent : slots[slot].extents) {
    type.shape.append(extent < 0 ? solution.symbols[~extent] : extent);
  }
  return type;
}

bool Rule::output_types(const Solution& solution, std::vector<TensorType>& types) const {
  types.assign(outputs.size(), {});
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].known) continue;
    types[i].dtype = dtypes->output(solution.row, i);
    for (ExprId expression : outputs[i].extents) {
      const int64_t extent = body->expressions.value(expression, solution.symbols).value_or(-1);
      if (!types[i].shape.can_append(extent)) return false;
      types[i].shape.append(extent);
    }
  }
  return true;
}

CallPtr Rule::call(const Solution& solution, Random& random, const Call* previous) const {
  if (is_record()) return pattern;
  Tokens tokens = pattern->tokens();
  for (size_t i = 0; i < tokens.size(); ++i) {
    Token& token = tokens[i];
    if (!std::exchange(token.symbolic, false)) continue;
    if (token.kind == Kind::Int) {
      token.number = solution.symbols[token.number];
    } else if (token.kind == Kind::DType) {
      token.number = int64_t(dtypes->input(solution.row, token.number));
    } else {
      token.number = previous ? previous->tokens()[i].number
                              : Token::of_real(draw_real(body->reals[token.number], random)).number;
    }
  }
  return make_call(api(), std::move(tokens));
}

CallPtr Rule::recipe(size_t slot, const Solution& solution, Random& random) const {
  const Domain& domain = slots[slot].domain;
  if (domain.recipe) {
    // A record was verified with its very values.
    if (is_record()) return domain.recipe;
    return reseeded(*domain.recipe, random);
  }
  if (domain.range) {
    const auto low = body->expressions.value(domain.low, solution.symbols);
    const auto high = body->expressions.value(domain.high, solution.symbols);
    if (low && high && *low < *high) {
      const Token seed =
          Token::of(Kind::Int, int64_t(random.below(kRecipeSeeds))).keyed(words::seed);
      return flat_call(domain.range,
                       {Token::of(Kind::Int, *low), Token::of(Kind::Int, *high), seed});
    }
  }
  return default_recipe(random);
}

}  // namespace neuri

#pragma once

#include <bitset>

#include "ir/graph.h"
#include "ir/random.h"
#include "rules/dtype_table.h"
#include "rules/expression.h"
#include "rules/options.h"

namespace neuri {

constexpr int kRuleFormatVersion = 1;
constexpr size_t kMaxColumns = 64;

enum class Grade : uint8_t { Family, Rule, Record };
constexpr std::array<std::string_view, 3> kGradeNames = {"family", "rule", "record"};

// The first four are said of one tensor, and the rest of the call.
enum Trait : uint16_t {
  kView = 1 << 0,
  kWrites = 1 << 1,
  kContiguous = 1 << 2,
  kFixed = 1 << 3,
  kStrided = 1 << 4,
  kOverlapping = 1 << 5,
  kRandom = 1 << 6,
  kUninitialised = 1 << 7,
  kUnordered = 1 << 8,
  kSign = 1 << 9,
};
constexpr size_t kTensorTraits = 4;
constexpr std::array<std::string_view, 10> kTraitNames = {
    "view",        "writes", "contiguous",    "fixed",     "strided",
    "overlapping", "random", "uninitialised", "unordered", "sign"};

// The values that a tensor needs or prefers: a fixed recipe, or a range with computed bounds.
struct Domain {
  CallPtr recipe;
  Atom range;
  ExprId low = 0, high = 0;
  bool required = false;

  explicit operator bool() const { return recipe || range; }
};

// A tensor argument of a rule.
struct Slot {
  std::vector<int32_t> extents;  // A number, or the symbol ~n.
  Domain domain;
  uint16_t traits = 0;
  uint8_t column = 0;  // In the dtype table.
};

struct Output {
  bool known = true;
  std::vector<ExprId> extents;
};

struct Constraint {
  ExprId expression;
  std::vector<Symbol> symbols;
};

// A tensor as a rule sees it. `source` is null for a node's output.
struct Operand {
  const TensorType* type;
  const Source* source;
};

// One way of meeting a rule.
struct Solution {
  Assignment symbols;
  size_t row;
};

// What an entry says of shapes and values. Hundreds of operators say the same, and sharing it keeps
// it in the processor's cache.
struct RuleBody {
  std::vector<Slot> slots;
  std::vector<std::pair<double, double>> reals;
  size_t symbol_count = 0;
  std::bitset<kMaxSymbols> is_extent;
  Expressions expressions;
  std::vector<Constraint> constraints;
  std::vector<Output> outputs;
  std::vector<int64_t> examples;  // `symbol_count` values each.
};

struct Rule {
  Grade grade = Grade::Rule;
  uint16_t traits = 0;  // Those of the slots too.
  // Symbolic tokens name a symbol (Int), an entry of `reals` (Float) or a dtype column (DType).
  CallPtr pattern;
  std::shared_ptr<const RuleBody> body;
  std::span<const Slot> slots;  // These two are the body's.
  std::span<const Output> outputs;
  std::shared_ptr<const DTypeTable> dtypes;
  std::string_view text;
  bool set_aside = false;

  Atom api() const { return pattern->name(); }
  bool is_record() const { return grade == Grade::Record; }
  // The call must have the pattern's form, and the operands the slots' ranks.
  bool accepts(const Call& call, std::span<const Operand> operands, Solution& found) const;
  // The same, without looking at the operands' values.
  bool accepts_types(const Call& call, std::span<const Operand> operands, Solution& found) const;

  TensorType operand_type(size_t slot, const Solution& solution) const;
  // False if an extent is undefined or negative.
  bool output_types(const Solution& solution, std::vector<TensorType>& types) const;
  // Floats are taken from `previous`, an earlier call of this rule, or else drawn.
  CallPtr call(const Solution& solution, Random& random, const Call* previous = nullptr) const;
  // A recipe that suits the slot.
  CallPtr recipe(size_t slot, const Solution& solution, Random& random) const;
  bool values_suit(size_t slot, const Solution& solution, const Source* source) const;
};

// The recipe with a seed of its own, so that two sources with one recipe differ.
CallPtr reseeded(const Call& recipe, Random& random);
CallPtr default_recipe(Random& random);

// Rules and calls with equal keys have one form.
template <typename Items, typename Rank>
uint64_t form_key(const Call& call, const Items& tensors, Rank rank) {
  uint64_t key = call.form();
  for (const auto& tensor : tensors) key = key * 31 + rank(tensor);
  return key;
}

struct RuleFile {
  Atom library;
  std::string version;
  std::vector<Rule> rules;
  std::vector<std::pair<Atom, Options>> options;
};

// The rules point into `text`.
RuleFile parse_rules(std::string_view text, const std::string& origin);

}  // namespace neuri

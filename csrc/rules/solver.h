// Finds values that meet one rule, by local search from its examples. A query takes about a
// microsecond, where an SMT solver takes milliseconds; the price is that it may miss a solution.
#pragma once

#include "rules/rule.h"

namespace neuri {

// NeuRI's bound on the elements of a tensor.
constexpr int64_t kMaxFootprint = 65536;

struct Query {
  // The type that each slot must have, or null. May be shorter than the slots.
  std::span<const TensorType* const> operands = {};
  // The type of the first output.
  const TensorType* output = nullptr;
  // Where the search starts; at random if null.
  const Assignment* start = nullptr;
  // The symbols that keep their value of `start`.
  std::bitset<kMaxSymbols> held = {};
  std::optional<size_t> row = {};
  // Where rows allow it, the first slot gets this dtype.
  DType preferred = DType::Unknown;
  bool needs_grad = false;
};

bool solve(const Rule& rule, const Query& query, Random& random, Solution& solution);

int64_t draw_extent(Random& random);
// 0, 1, or a neighbour of a multiple of a vector width.
int64_t draw_boundary_extent(Random& random);
int64_t draw_attribute(int64_t near, Random& random);

}  // namespace neuri

#pragma once

#include "rules/rules.h"

namespace neuri {

// A graph of one call that the rule accepts. `backward` applies only where the dtype row allows it.
std::optional<Graph> instantiate(const Rule& rule, Atom library, std::optional<size_t> row,
                                 bool backward, Random& random);

// Whether the slot's tensor may ask for a gradient in a row that has `grad`.
inline bool takes_grad(const Slot& slot, DType dtype) {
  return is_inexact(dtype) && !(slot.traits & kFixed);
}

}  // namespace neuri

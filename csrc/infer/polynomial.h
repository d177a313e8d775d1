#pragma once

#include <optional>
#include <span>

#include "infer/forest.h"

namespace neuri::infer {

// A sum of the terms and their pairwise products, with small whole coefficients, that gives the
// target. This reaches the extent of a transposed convolution, which has nine operations.
std::optional<Id> fit_polynomial(Forest& forest, std::span<const size_t> terms, const Rows& rows,
                                 const Column& target);

}  // namespace neuri::infer

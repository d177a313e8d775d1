#pragma once

#include "infer/table.h"

namespace neuri::infer {

// An expression for one extent of an output: one that gives the target on all the rows if the
// search finds any, and otherwise the one that came closest. The `plain` rows are those without
// empty tensors or negative arguments, where operators have fewest special cases.
std::string fit_extent(const Table& table, const Rows& rows, const Rows& plain,
                       const Column& target);

}  // namespace neuri::infer

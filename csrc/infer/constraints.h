#pragma once

#include "infer/table.h"

namespace neuri::infer {

// Conditions that together refuse every failing example, and as little else as they can.
//
// `worth` has 0 for a failing example, and for a passing one what it costs to refuse it, in units
// of a condition's complexity. The first row passes, and is never refused. A row that is worth less
// than 1 is a curiosity, which need not obey what holds for the rest.
std::vector<std::string> find_constraints(const Table& table, const std::vector<double>& worth);

}  // namespace neuri::infer

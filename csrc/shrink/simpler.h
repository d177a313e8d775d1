#pragma once

#include "rules/rules.h"

namespace neuri {

// Strictly simpler variants of a graph, boldest first. Since each is simpler in one total order, a
// search that moves from a graph to one of them always ends. They need not be valid: whoever asks
// runs them.
std::vector<Graph> simpler(const Graph& graph, const Rules& rules);

}  // namespace neuri

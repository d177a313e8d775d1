// COMET's model synthesis: a small model with the layer diversity of a large one.
#pragma once

#include "shrink/profile.h"

namespace neuri {

struct Synthesis {
  Graph graph;
  // For each aspect, how much of the original's diversity the graph has, and how much there was.
  std::array<std::pair<size_t, size_t>, kAspects> kept;
};

// The model's output types must be known. Each seed gives another result.
Synthesis synthesise(const Graph& model, const Rules& rules, uint64_t seed);

}  // namespace neuri

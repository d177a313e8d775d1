// The size of a graph. These leave room for any imported model, and keep every refusal quick.
#pragma once

#include "ir/graph.h"

namespace neuri {

constexpr size_t kMaxKeywords = 1000;

inline void require_at_most(size_t count, size_t most, const char* whole, const char* parts) {
  if (count <= most) return;
  throw FormatError(std::string(whole) + " has at most " + std::to_string(most) + " " + parts);
}

inline void validate_size(const Graph& graph, size_t outputs) {
  require_at_most(graph.nodes.size(), 10'000, "a graph", "nodes");
  require_at_most(graph.sources.size() + outputs, 100'000, "a graph", "tensors");
  require_at_most(graph.plan.size(), 100, "a plan", "steps");
  require_at_most(graph.modes.size(), 8, "a graph", "modes");
}

}  // namespace neuri

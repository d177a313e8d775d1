#pragma once

#include "ir/graph.h"

namespace neuri {

// COMET's three measures over a campaign: each operator's inputs (ranks, dtypes and a few shapes),
// its parameter values, and ordered pairs of connected operators. Processes forked after it is made
// share it.
class Diversity {
 public:
  enum Measure { kInputs, kParameters, kSequences, kMeasures };

  Diversity();
  Diversity(const Diversity&) = delete;
  ~Diversity();

  // Counts a graph that ran, and says whether it had anything new.
  bool add(const Graph& graph);
  // How much the graph would add, for its size.
  double novelty(const Graph& graph) const;
  uint64_t count(Measure measure) const;

  bool has_api(Atom api) const;
  bool has_dtype(Atom api, DType dtype) const;
  bool has_rank(Atom api, size_t rank) const;
  bool has_pair(Atom producer, Atom consumer) const;
  bool has_parameters(const Call& call) const;

 private:
  struct Table;

  // Whether `key` is here, or would not count because its group is full.
  bool covered(uint64_t key, uint64_t group) const;
  bool contains(uint64_t key) const;
  bool insert(uint64_t key);
  bool cover(Measure measure, uint64_t key, uint64_t group);

  Table* table_;
};

}  // namespace neuri

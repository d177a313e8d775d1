#pragma once

#include "mutate/space.h"

namespace neuri {

// What one target has covered of a space. Processes forked after it is made share it, and so do
// all that map its file.
//
// A *want* is 0 for an item that is covered or outside the space. For a missing one it starts at 1,
// and falls with each attempt, so that what cannot run does not hold up the rest.
class Diversity {
 public:
  using Layer = Space::Layer;
  using Counts = std::array<std::pair<uint64_t, uint64_t>, kMeasures>;  // Covered and possible.

  // Without a path it lives in memory. A file that was made for another space starts afresh.
  explicit Diversity(const Space& space, const std::string& path = "");
  Diversity(const Diversity&) = delete;
  ~Diversity();

  const Space& space() const { return space_; }
  Counts counts() const;
  // Empty if there is no such file yet.
  static std::optional<Counts> read_counts(const std::string& path);

  // Counts a graph that ran, and says whether it had anything new.
  bool add(const Graph& graph);
  // Lowers the want for all that the graph would add.
  void attempt(const Graph& graph);
  // How much the graph would add, for its size.
  double novelty(const Graph& graph) const;

  bool has_api(Atom api) const;
  double wants_dtype(Atom api, DType dtype) const;
  double wants_rank(Atom api, size_t rank) const;
  double wants_pair(Atom producer, Atom consumer) const;
  double wants_pair(const Layer& producer, const Layer& consumer) const;
  double wants_input(const Layer& layer, const TensorType& type) const;
  double wants_setting(const Layer& layer, const Setting& setting) const;
  // The sum over the arguments that the call spells out.
  double wants_settings(const Call& call) const;
  // The greatest want among the layer's shapes and parameters.
  double wants_more_of(const Layer& layer) const;
  // Of what the last node of a chain adds: the greatest want, the same without its pair, and the
  // least, which is low if the node is likely to fail.
  struct Prospect {
    double gain = 0, own_gain = 0, trust = 1;
  };
  Prospect prospect(const Graph& chain) const;

  // No rule may give what a layer lacks, and then it is never even attempted. So the hope in a
  // layer falls each time that it is chosen for nothing, until it adds something.
  double hope(const Layer& layer) const;
  void disappoint(const Layer& layer);
  void renew_hope(const Layer& layer) { letdowns_[layer.index] = 0; }

  // How often Muffin's generator has chosen the layer.
  uint32_t& uses(const Layer& layer) { return uses_[layer.index]; }

 private:
  struct Header;
  // A cell, or a value for a group.
  struct Item {
    Measure measure;
    size_t cell;
    const Space::Group* group = nullptr;
    uint64_t value = 0;
  };

  static std::optional<Item> item_of(const Space::Parameter& parameter, const Setting& setting);
  template <typename Visit>
  static void visit_input(const Layer& layer, const TensorType& type, Visit visit);
  template <typename Visit>
  void visit_items(const Graph& graph, Visit visit, size_t first_node = 0) const;
  double want(size_t cell) const;
  double want(const Item& item) const;
  bool cover(const Item& item);

  const Space& space_;
  size_t bytes_;
  Header* header_;
  uint64_t* members_;  // Of the groups; 0 is a free place.
  uint32_t* uses_;
  uint8_t *seen_, *letdowns_;  // For each layer.
  uint8_t* cells_;             // The attempts at each item, or a mark once it is covered.
};

}  // namespace neuri

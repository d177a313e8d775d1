// Muffin's generation: a structure first, then a layer for each of its nodes, then a training step.
#pragma once

#include "mutate/choices.h"

namespace neuri {

// The parents of each node, which come before it. Only the first has none, and only the last is
// nobody's parent.
struct Structure {
  std::vector<std::vector<size_t>> parents;
  std::vector<bool> reduces;  // A reduction cell, which is a pooling layer.
};

Structure chain_with_skips(size_t nodes, Random& random);
Structure cells(size_t nodes, Random& random);

class Muffin {
 public:
  Muffin(const Rules& rules, Idioms idioms, Diversity& diversity, uint64_t seed)
      : rules_(rules), idioms_(std::move(idioms)), diversity_(diversity), random_(seed) {}

  // Adapters come on top of `nodes`. Empty if the rules are too few for a model that trains.
  std::optional<Graph> generate(size_t nodes);

 private:
  bool build(Editor& editor, const Structure& structure);
  const Space::Layer& draw_layer(const std::vector<const Space::Layer*>& layers);
  ValueId add_layer(Editor& editor, ValueId input, bool reduces);
  ValueId add_merge(Editor& editor, Editor::Values branches);
  ValueId try_layer(Editor& editor, const Space::Layer& layer, size_t rank,
                    const Editor::Values& operands);

  const Rules& rules_;
  Idioms idioms_;
  Diversity& diversity_;
  Random random_;
};

}  // namespace neuri

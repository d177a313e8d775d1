// A model's layer diversity: what synthesis has to keep.
#pragma once

#include <map>
#include <set>

#include "mutate/editor.h"

namespace neuri {

enum Aspect { kConfigurations, kPairs, kRanks, kDTypes, kShapes, kAspects };
constexpr std::array<std::string_view, kAspects> kAspectNames = {"configurations", "pairs", "ranks",
                                                                 "dtypes", "shapes"};

// One layer of the model, standing for all that differ from it only in their widths.
struct Pattern {
  size_t position;  // Of that layer.
  size_t type;
  uint64_t configuration;
  const Rule* rule = nullptr;  // Without one, the layer can only be copied at its own size.
  Solution solution = {};
  std::bitset<kMaxSymbols> held = {};  // The symbols that are not widths.
  std::vector<size_t> data = {};       // The slots that read no weights.
};

// What the layers of one type have had.
struct Variety {
  std::array<std::set<uint64_t>, kAspects> items;  // A pair is named by its producer's type.
};

// Where the model connects two types. The first two are patterns.
struct Joint {
  size_t producer, consumer, slot, position;
};

struct Profile {
  Profile(const Graph& graph, const Rules& rules);

  Draft model;
  std::vector<Variety> types;
  std::vector<Pattern> patterns;
  std::vector<size_t> pattern_at;  // For each position.
  std::vector<Joint> joints;       // One for each pair: the one with the smallest tensor.
};

// What a layer adds to its type's variety by reading this first tensor.
std::array<std::pair<Aspect, uint64_t>, 3> input_items(const TensorType& input);

}  // namespace neuri

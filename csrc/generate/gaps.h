// Makes chains of layers out of what a campaign has not yet covered.
#pragma once

#include "mutate/choices.h"

namespace neuri {

class GapFiller {
 public:
  GapFiller(const Rules& rules, Idioms idioms, Diversity& diversity, uint64_t seed)
      : rules_(rules), idioms_(std::move(idioms)), diversity_(diversity), random_(seed) {}

  // At most `nodes` layers. Empty if it comes upon no gap that is worth an attempt.
  std::optional<Graph> fill(size_t nodes);

 private:
  using Layer = Space::Layer;
  struct Choice {
    const Rule* rule = nullptr;
    Solution solution = {};
    CallPtr call = {};
    double gain = 0;  // What the call itself and its first output open up.
    double score = -1;
  };

  double begin(Editor& editor);
  double extend(Editor& editor, ValueId value, const Layer* producer);
  double wants_start(const Layer& layer);
  double wants_successor(const Layer& layer, size_t rank);
  DType wanted_dtype(const Layer& layer, const Rule& rule);
  Choice best_call(Editor& editor, const Layer& layer, const RuleList& rules, ValueId value);
  void place(Editor& editor, const Choice& choice, ValueId value);
  double jitter() { return 0.5 + random_.unit(); }

  const Rules& rules_;
  Idioms idioms_;
  Diversity& diversity_;
  Random random_;
};

}  // namespace neuri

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
    double score = -1;
  };

  bool begin(Editor& editor);
  bool extend(Editor& editor, ValueId value, const Layer* producer);
  Diversity::Prospect appraise(const Draft& draft);
  // How safe it is to add an item with this want to the chain.
  double trust_in(double want) const;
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
  double stake_ = 1;  // The greatest want that the chain is to meet.
};

}  // namespace neuri

// Draws that mutators and generators share.
#pragma once

#include "mutate/diversity.h"
#include "mutate/editor.h"

namespace neuri {

// Gives the step values that the campaign lacks for up to `most` of its options. A value is risked
// by its want, against the `stake` that fails with it. Says whether any was chosen.
bool choose_missing_options(Editor& editor, const Diversity& diversity, Draft::Step& step,
                            size_t most = -1, double stake = 1);
// Gives `count` options of the step any of their values. False if it has no options.
bool choose_any_options(Editor& editor, Draft::Step& step, size_t count);

// `train()`, with one of the library's losses and optimisers if it names any.
CallPtr draw_training_step(const Idioms& idioms, Random& random);
// The step of a plan that has gradients. A library with losses gets more training than the others.
CallPtr draw_gradient_step(const Idioms& idioms, Random& random);
// Asks for the gradient of every source that can have one, unless the rules refuse that.
void differentiate(Draft& draft, const Rules& rules, const CallPtr& step);

}  // namespace neuri

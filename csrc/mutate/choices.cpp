#include "mutate/choices.h"

#include "ir/words.h"

namespace neuri {

bool choose_missing_options(Editor& editor, const Diversity& diversity, Draft::Step& step,
                            size_t most, double stake) {
  const Atom api = step.call->name();
  const Options& options = editor.rules.api(api).options;
  const Space::Layer* layer = diversity.space().find(api);
  if (!layer || options.empty()) return false;
  size_t chosen = 0;
  for (size_t i = 0, start = editor.random.below(options.size()); i < options.size(); ++i) {
    const Tokens* best = nullptr;
    double best_score = 0, best_want = 0;
    for (const Tokens& value : options[(start + i) % options.size()].values) {
      const double want = diversity.wants_setting(*layer, setting_of(value));
      const double score = want * (1 + editor.random.unit());
      if (score > best_score) best = &value, best_score = score, best_want = want;
    }
    // Were a doubtful value always chosen, it could never be told from the others that fail with
    // it.
    const double risked = std::min(1.0, best_want / stake) * (0.25 + 0.75 * best_want);
    if (!best || !editor.random.chance(risked)) continue;
    step.options = choose_option(api, step.options, *best);
    if (++chosen == most) break;
  }
  return chosen > 0;
}

bool choose_any_options(Editor& editor, Draft::Step& step, size_t count) {
  const Atom api = step.call->name();
  const Options& options = editor.rules.api(api).options;
  for (; count > 0 && !options.empty(); --count) {
    step.options =
        choose_option(api, step.options, editor.random.pick(editor.random.pick(options).values));
  }
  return !options.empty();
}

CallPtr draw_training_step(const Idioms& idioms, Random& random) {
  CallPtr step = flat_call(words::train, {});
  const auto name = [&](Atom key, const std::vector<Atom>& choices) {
    if (choices.empty()) return;
    const Token choice{.kind = Kind::String, .key = key, .text = random.pick(choices)};
    step = make_call(words::train, step->with({&choice, 1}));
  };
  // Two steps show whether an optimiser keeps its state, and each further one costs as much.
  if (!idioms.optimizers.empty())
    step =
        flat_call(words::train, {Token::of(Kind::Int, random.between(1, 2)).keyed(words::steps)});
  name(words::loss, idioms.losses);
  name(words::optimizer, idioms.optimizers);
  return step;
}

CallPtr draw_gradient_step(const Idioms& idioms, Random& random) {
  const bool trains = random.chance(idioms.losses.empty() ? 0.05 : 0.9);
  return trains ? draw_training_step(idioms, random) : plain_step(true);
}

void differentiate(Draft& draft, const Rules& rules, const CallPtr& step) {
  bool any = false;
  for (ValueId value : draft.used_sources()) {
    Source& source = *draft.source(value);
    any |= source.grad = is_inexact(source.type.dtype) && source.role != Role::Const;
  }
  draft.plan = {any ? step : plain_step(false)};
  if (audit(draft, rules) != Audit::Checked) draft.drop_gradients();
}

}  // namespace neuri

#pragma once

#include "mutate/draft.h"
#include "mutate/idioms.h"
#include "rules/solver.h"

namespace neuri {

// Edits of a draft that keep it within the rules. A `position` passed by reference is moved along
// when adapters are inserted before it.
class Editor {
 public:
  using Step = Draft::Step;
  using Values = std::vector<ValueId>;

  Draft& draft;
  const Rules& rules;
  const Idioms& idioms;
  Random& random;

  // A new source. `like` lends its role, its gradient flag, its kind of values and its layout.
  ValueId fresh(const TensorType& type, ValueId like = kNoValue);
  // Solves with the given operands' types held; kNoValue and missing operands are left open.
  bool fit(const Rule& rule, const Values& operands, Query query, Solution& solution) const;
  // Inserts a call, with new sources for the open operands.
  Step& place(size_t position, const Rule& rule, const Solution& solution, Values operands);
  // Makes a step another call. Operands of the wrong type are replaced or adapted.
  void rewrite(size_t& position, const Rule& rule, const Solution& solution, Values operands,
               const Call* previous = nullptr);
  // Inserts a call of one of the APIs, and returns its first result or kNoValue.
  ValueId apply(const std::vector<Atom>& apis, size_t& position, const Values& operands,
                const TensorType* output = nullptr);
  // The value cast, reshaped, and cropped or padded to the type; a new source if that fails.
  ValueId adapt(size_t& position, ValueId value, TensorType type);
  // The same in Muffin's way: flattened, through a dense layer, and reshaped. kNoValue on failure.
  ValueId project(size_t& position, ValueId value, TensorType type);

  // Inserts a call that reads the value. Other operands are earlier tensors or new sources.
  Step* consume(const Socket& socket, ValueId value, size_t position);
  // Replaces a source by the output of a call on new sources.
  bool produce(const Rule& rule, ValueId source);

  // The step's present solution. False unless it has a rule with symbols.
  bool recover(const Step& step, Solution& solution) const;
  // Looks for a rule that accepts the step as it stands, and gives its results their types.
  bool accept(Step& step);
  // Solves the step's arguments and weights again for operands whose types have changed.
  bool refit(size_t& position);
  // Makes the step one that only running can judge.
  void forget(Step& step);
  // Mends every step whose operands changed. `restore` adapts them back at once, as COMET does;
  // otherwise the change flows on as far as the rules allow.
  bool settle(bool restore);

 private:
  // The value with the type, through one of the APIs if need be. kNoValue stays so.
  ValueId convert(const std::vector<Atom>& apis, size_t& position, ValueId value, TensorType type);
  ValueId for_slot(const Rule& rule, size_t slot, const Solution& solution, ValueId like);
  void adopt(Step& step, const Rule& rule, const Solution& solution);
};

// The recipe, or one for the same range of values that suits any shape.
CallPtr for_any_shape(const CallPtr& recipe);

}  // namespace neuri

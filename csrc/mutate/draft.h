#pragma once

#include "rules/rules.h"

namespace neuri {

constexpr ValueId kNoValue = -1;

// A graph being edited. Tensors keep their numbers while steps come and go, and each step remembers
// what was known to work, so that only what an edit disturbs is checked again.
struct Draft {
  struct Value {
    TensorType type;
    int32_t source = -1;
    bool discarded = false;  // Neither read nor returned in the parent.
    bool unstable = false;   // Its shape depends on values.
    bool is_copy = false;    // Its producer does not keep it for the backward pass.
  };

  struct Step {
    CallPtr call;  // Without its options.
    std::vector<ValueId> operands = {}, results = {};
    // The operand types that `call`, `rule` and the results' types go with.
    std::vector<TensorType> fitted = {};
    const Rule* rule = nullptr;
    size_t row = 0;
    // A hash of the circumstances in which the step ran in the parent.
    uint64_t proven = 0;
    CallPtr options = {};

    bool has_rule() const { return rule && !rule->is_record(); }
  };

  explicit Draft(Atom library_name) : library(library_name), plan{plain_step(false)} {}
  Draft(const Graph& graph, const Rules& rules);

  const TensorType& type(ValueId value) const { return values[value].type; }
  Source* source(ValueId value) {
    return values[value].source < 0 ? nullptr : &sources[values[value].source];
  }
  const Source* source(ValueId value) const { return const_cast<Draft*>(this)->source(value); }
  std::vector<Operand> operands(const Step& step) const;
  std::vector<TensorType> operand_types(const Step& step) const;
  bool is_stale(const Step& step) const;
  // The position just after the value is made.
  size_t birth(ValueId value) const;
  // The tensors with a dependable type that a step at `position` can read.
  std::vector<ValueId> readable(size_t position) const;
  std::vector<ValueId> used_sources() const;
  bool differentiates() const;

  ValueId add_source(Source source);
  // Keeps the numbers of the results that remain.
  void set_results(Step& step, std::span<const TensorType> types);
  // Makes the steps from `position` on, and the graph's results, read `to` in place of `from`.
  void redirect(ValueId from, ValueId to, size_t position);
  // Drops every step that the one at `position` does not depend on, and returns its new position.
  size_t keep_ancestors(size_t position);
  void drop_gradients();
  // The other shapes of a repeated call go with the parent's inputs only.
  void drop_other_shapes();

  // Unused sources go, and outputs that nothing reads become results.
  Graph finish() const;

  Atom library;
  std::vector<Value> values;
  std::vector<Source> sources;
  std::vector<Step> steps;
  std::vector<ValueId> returns;
  std::vector<CallPtr> plan, modes;
};

// What the rules say of the things that types do not show: strides, aliasing, values and gradients.
enum class Audit { Checked, Unknown, RefusedGradient, Refused };

Audit audit(const Draft& draft, const Rules& rules);
// Takes every step as working in its present circumstances.
void trust(Draft& draft, const Rules& rules);

}  // namespace neuri

// Each mutator changes one place of a draft, or declines by returning false. The caller mends what
// follows from the change.
#pragma once

#include "mutate/choices.h"

namespace neuri {

// How many candidates a mutator draws while it looks for one that the campaign has not covered.
constexpr int kCandidates = 4;

struct Mutation : Editor {
  const Diversity& diversity;
  const Graph& donor;

  std::optional<size_t> any_step() {
    return draft.steps.empty() ? std::nullopt : std::optional(random.below(draft.steps.size()));
  }
  // A step that has a rule with symbols, and its solution.
  std::optional<size_t> ruled_step(Solution& solution) {
    const size_t count = draft.steps.size(), start = random.below(count);
    for (size_t i = 0; i < count; ++i) {
      if (recover(draft.steps[(start + i) % count], solution)) return (start + i) % count;
    }
    return std::nullopt;
  }
  ValueId one_of(const Values& values) { return values.empty() ? kNoValue : random.pick(values); }
  ValueId any_value() { return one_of(draft.readable(draft.steps.size())); }
  ValueId any_source() { return one_of(draft.used_sources()); }
  // One that some layer of the library takes, the exotic ones less often.
  DType any_dtype() {
    const auto draw = [&] {
      for (;;) {
        const DType dtype = DType(random.between(1, kDTypeNames.size() - 1));
        if (!diversity.space().dtypes() || diversity.space().dtypes() & bit(dtype)) return dtype;
      }
    };
    const DType dtype = draw();
    return is_exotic(dtype) ? draw() : dtype;
  }

  // The first of a few draws that is `fresh`, or else the last.
  template <typename Draw, typename Fresh>
  auto prefer(Draw draw, Fresh is_fresh) {
    auto drawn = draw();
    for (int i = 1; i < kCandidates && !is_fresh(drawn); ++i) drawn = draw();
    return drawn;
  }
};

// operator_mutators.cpp: one call changes.
bool change_dtype(Mutation&);
bool change_rank(Mutation&);
bool change_shape(Mutation&);
bool use_boundary_extent(Mutation&);
bool change_parameter(Mutation&);
bool replace_operator(Mutation&);
bool make_in_place(Mutation&);
bool use_out_argument(Mutation&);

// structure_mutators.cpp: calls come, go or are wired anew.
bool insert_operator(Mutation&);
bool merge_tensors(Mutation&);
bool connect_operators(Mutation&);
bool delete_operator(Mutation&);
bool crop_graph(Mutation&);
bool splice_donor(Mutation&);
bool rewire_operand(Mutation&);
bool swap_operands(Mutation&);
bool expose_tensor(Mutation&);
bool inject_special_value(Mutation&);
bool make_constant(Mutation&);

// write_mutators.cpp: a tensor is written to in place.
bool write_through_view(Mutation&);
bool overwrite_afterwards(Mutation&);

// source_mutators.cpp: the inputs and the plan change.
bool change_all_dtypes(Mutation&);
bool change_all_shapes(Mutation&);
bool add_producer(Mutation&);
bool change_strides(Mutation&);
bool change_values(Mutation&);
bool broadcast_source(Mutation&);
bool change_backward(Mutation&);
bool repeat_call(Mutation&);
bool add_control_flow(Mutation&);

// probes.cpp: steps outside the rules, which the library judges.
bool probe_argument(Mutation&);
bool probe_dtype(Mutation&);
bool probe_shape(Mutation&);
bool probe_layout(Mutation&);
bool probe_spelling(Mutation&);
bool probe_size(Mutation&);
bool probe_mode(Mutation&);

}  // namespace neuri

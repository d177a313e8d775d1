#include "mutate/mutator.h"

namespace neuri {
namespace {

// Larger graphs cost more and reach little that their parts do not.
constexpr size_t kMaxNodes = 24;
// COMET has no limit, and its models grow until each takes minutes.
constexpr size_t kMaxCometNodes = 128;
// What a large seed may gain in one mutation: an operator and its adapters.
constexpr size_t kGrowth = 4;
constexpr int kAttempts = 3;
// The chance of one more place. Small steps keep a mutant near what made its parent worth keeping.
constexpr double kAnotherPlace = 0.25;

constexpr MutatorKind kKinds[] = {
    // COMET's eight.
    {"dtype", change_dtype, 10},
    {"rank", change_rank, 10},
    {"shape", change_shape, 10},
    {"special_value", inject_special_value, 10},
    {"parameter", change_parameter, 10},
    {"insert", insert_operator, 10},
    {"merge", merge_tensors, 10},
    {"connect", connect_operators, 10},

    {"replace", replace_operator, 3},
    {"delete", delete_operator, 3},
    {"crop", crop_graph, 1},
    {"splice", splice_donor, 1},
    {"rewire", rewire_operand, 3},
    {"swap", swap_operands, 1},
    {"expose", expose_tensor, 1},
    {"broadcast", broadcast_source, 2},
    {"strides", change_strides, 3},
    {"view_write", write_through_view, 2},
    {"overwrite", overwrite_afterwards, 1},
    {"in_place", make_in_place, 2},
    {"out", use_out_argument, 1},
    {"constant", make_constant, 2},
    {"boundary", use_boundary_extent, 3},
    {"all_dtypes", change_all_dtypes, 1},
    {"all_shapes", change_all_shapes, 1},
    {"producer", add_producer, 1},
    {"values", change_values, 3},
    {"backward", change_backward, 1},
    {"repeat", repeat_call, 1},
    {"control_flow", add_control_flow, 1},

    {"probe_argument", probe_argument, 1, true},
    {"probe_dtype", probe_dtype, 1, true},
    {"probe_shape", probe_shape, 1, true},
    {"probe_layout", probe_layout, 1, true},
    {"probe_spelling", probe_spelling, 1, true},
    {"probe_size", probe_size, 1, true},
    {"probe_mode", probe_mode, 1, true},
};

bool is_control(const Idioms& idioms, const CallPtr& mode) {
  return std::ranges::any_of(idioms.control, [&](const std::vector<CallPtr>& variants) {
    return variants[0]->name() == mode->name();
  });
}

}  // namespace

std::span<const MutatorKind> mutator_kinds() { return kKinds; }

std::optional<Mutant> Mutator::mutate(const std::shared_ptr<const Graph>& parent,
                                      const MutatorKind& kind, const Graph& donor, int places) {
  if (!parent->code.empty()) return std::nullopt;
  if (parent != parent_) {
    prepared_ = Draft(*parent, rules_);
    prepared_.drop_other_shapes();
    parent_digest_ = prepared_.finish().digest();
    parent_ = parent;
  }
  for (int i = 0; i < kAttempts; ++i) {
    if (auto mutant = attempt(kind, donor, places)) return mutant;
  }
  return std::nullopt;
}

bool Mutator::change_few(const MutatorKind& kind, Mutation& mutation) {
  int places = 0;
  do {
    const bool restore = random_.chance(0.25);
    if (!kind.apply(mutation) || !mutation.settle(restore)) return false;
  } while (++places < kind.most_places && random_.chance(kAnotherPlace));
  return draft_.steps.size() <= std::max(kMaxNodes, prepared_.steps.size() + kGrowth);
}

// A place that declines is skipped, or few mutants of ten places would be left.
bool Mutator::change_many(const MutatorKind& kind, Mutation& mutation, int places) {
  const size_t most_nodes = std::max(kMaxCometNodes, prepared_.steps.size());
  for (int place = 0; place < places; ++place) {
    const Draft before = draft_;
    // After a new parameter, COMET rebuilds what follows.
    const bool worked = kind.apply(mutation) && mutation.settle(kind.apply != change_parameter);
    if (!worked || draft_.steps.size() > most_nodes) draft_ = before;
  }
  return true;
}

std::optional<Mutant> Mutator::attempt(const MutatorKind& kind, const Graph& donor, int places) {
  draft_ = prepared_;
  Mutation mutation{{draft_, rules_, idioms_, random_}, diversity_, donor};
  if (!(places ? change_many(kind, mutation, places) : change_few(kind, mutation)))
    return std::nullopt;

  Audit verdict = audit(draft_, rules_);
  if (verdict == Audit::RefusedGradient) {
    draft_.drop_gradients();
    verdict = audit(draft_, rules_);
  }
  if (verdict == Audit::Refused && !kind.is_probe) return std::nullopt;
  const bool only_control = std::ranges::all_of(
      draft_.modes, [&](const CallPtr& mode) { return is_control(idioms_, mode); });
  Mutant mutant{draft_.finish(), verdict == Audit::Checked && only_control};
  if (mutant.graph.digest() == parent_digest_) return std::nullopt;
  return mutant;
}

}  // namespace neuri

// Follows storage, strides and gradients through a draft. Every guess errs toward refusing.
#include "mutate/draft.h"

namespace neuri {
namespace {

class Auditor {
 public:
  Auditor(const Draft& draft, const Rules& rules)
      : draft_(draft), rules_(rules), facts_(draft.values.size()) {
    for (ValueId value = 0; size_t(value) < facts_.size(); ++value) {
      Facts& facts = facts_[value];
      facts.storage = value;
      const Source* source = draft.source(value);
      if (!source) continue;
      facts.strided = !source->strides.empty();
      facts.overlapping = std::ranges::count(source->strides, 0) > 0;
      facts.sparse = bool(source->layout);
      facts.grad = facts.saved = source->grad;
    }
  }

  uint64_t circumstances(const Draft::Step& step) const {
    uint64_t hash = step.call->hash();
    for (ValueId value : step.operands) {
      const Facts &own = facts_[value], &shared = storage(value);
      const Source* source = draft_.source(value);
      const int flags = own.strided | own.overlapping << 1 | own.sparse << 2 |
                        own.one_of_many << 3 | shared.grad << 4 | shared.saved << 5 |
                        shared.written << 6 |
                        (own.storage == facts_[step.operands[0]].storage) << 7;
      hash = mix(hash, draft_.type(value).hash() + flags + (source ? source->recipe->hash() : 0));
    }
    return hash;
  }

  Audit judge(const Draft::Step& step) const {
    if (!step.rule) return Audit::Unknown;
    const Rule& rule = *step.rule;
    Audit verdict = Audit::Checked;
    const auto at_least = [&](Audit found) { verdict = std::max(verdict, found); };
    bool needs_values = false;
    for (size_t i = 0; i < step.operands.size(); ++i) {
      const ValueId value = step.operands[i];
      const Facts& facts = facts_[value];
      const Slot& slot = rule.slots[i];
      if (facts.sparse || (facts.strided && rule.is_record())) at_least(Audit::Unknown);
      if (facts.strided && slot.traits & kContiguous) return Audit::Refused;
      if (slot.domain.required && storage(value).written) return Audit::Refused;
      if (facts.from_layer && slot.traits & kFixed && is_inexact(draft_.type(value).dtype)) {
        return Audit::Refused;
      }
      needs_values |= slot.domain.required;
      if (has_grad(value) && (slot.traits & kFixed || !rule.dtypes->grad(step.row))) {
        at_least(Audit::RefusedGradient);
      }
      if (slot.traits & kWrites) at_least(judge_write(step, value));
    }
    Solution solution;
    if (needs_values && !rule.accepts(*step.call, draft_.operands(step), solution))
      return Audit::Refused;
    return verdict;
  }

  void pass(const Draft::Step& step) {
    const uint16_t traits =
        step.rule ? step.rule->traits : rules_.api(step.call->name()).traits | kStrided;
    bool grad = step.call->is_layer() && draft_.differentiates();
    Facts made{.strided = bool(traits & kStrided), .overlapping = bool(traits & kOverlapping)};
    made.from_layer = step.call->is_layer();
    for (ValueId value : step.operands) {
      grad |= has_grad(value);
      made.from_layer |= facts_[value].from_layer;
      made.strided |= facts_[value].strided;
      made.sparse |= facts_[value].sparse;
    }
    ValueId viewed = kNoValue;
    for (size_t i = 0; i < step.operands.size(); ++i) {
      const uint16_t own = step.rule ? step.rule->slots[i].traits : i == 0 ? traits : 0;
      Facts& shared = facts_[facts_[step.operands[i]].storage];
      if (own & kView && viewed == kNoValue) viewed = step.operands[i];
      if (own & kWrites) shared.written = true, shared.grad |= grad;
      if (own & kWrites || !(own & kView)) shared.saved |= grad;
    }
    for (ValueId value : step.results) {
      Facts& facts = facts_[value] = made;
      if (viewed == kNoValue) {
        facts.storage = value;
        facts.grad = grad;
        facts.saved = grad && !draft_.values[value].is_copy;
      } else {
        facts.storage = facts_[viewed].storage;
        facts.overlapping |= facts_[viewed].overlapping;
        facts.one_of_many = facts_[viewed].one_of_many || step.results.size() > 1;
        // "May be a view" includes a cast, which can give an integer's storage a gradient.
        facts_[facts.storage].grad |= grad;
      }
    }
  }

 private:
  struct Facts {
    ValueId storage = kNoValue;
    bool strided = false, overlapping = false, sparse = false;
    // One of several views that one call returned; autograd refuses writes to those.
    bool one_of_many = false;
    // A layer's parameters ask for a gradient even where the plan has no backward pass.
    bool from_layer = false;
    // Of the storage: it has a gradient; the backward pass may need it as it is; it was written to.
    bool grad = false, saved = false, written = false;
  };

  const Facts& storage(ValueId value) const { return facts_[facts_[value].storage]; }
  bool has_grad(ValueId value) const {
    return storage(value).grad && is_inexact(draft_.type(value).dtype);
  }

  Audit judge_write(const Draft::Step& step, ValueId target) const {
    const Facts& facts = facts_[target];
    const auto sharing = std::ranges::count(step.operands, facts.storage,
                                            [&](ValueId value) { return facts_[value].storage; });
    if (facts.overlapping || sharing > 1) return Audit::Refused;
    const bool unsafe = storage(target).saved || (facts.one_of_many && draft_.differentiates());
    return unsafe ? Audit::RefusedGradient : Audit::Checked;
  }

  const Draft& draft_;
  const Rules& rules_;
  std::vector<Facts> facts_;
};

}  // namespace

Audit audit(const Draft& draft, const Rules& rules) {
  Auditor auditor(draft, rules);
  Audit verdict = Audit::Checked;
  for (const Draft::Step& step : draft.steps) {
    if (auditor.circumstances(step) != step.proven)
      verdict = std::max(verdict, auditor.judge(step));
    if (verdict == Audit::Refused) break;
    auditor.pass(step);
  }
  return verdict;
}

void trust(Draft& draft, const Rules& rules) {
  Auditor auditor(draft, rules);
  for (Draft::Step& step : draft.steps) {
    step.proven = auditor.circumstances(step);
    auditor.pass(step);
  }
}

}  // namespace neuri

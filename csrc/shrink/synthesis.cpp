#include "shrink/synthesis.h"

#include <ranges>

#include "ir/words.h"

namespace neuri {
namespace {

constexpr size_t kShapesKept = 5;
// The greedy search is repeated with other ties broken, until about so many layers were weighed.
constexpr size_t kEffort = 200'000, kMostRestarts = 100;
constexpr int kSolutions = 6;
// A layer that no rule describes is copied, if no tensor but an array is larger than this.
constexpr int64_t kLargestCopy = 1 << 22;
constexpr size_t kNoType = -1;

// Builds one small model. It needs no adapters: a layer reads any earlier tensor that suits it, or
// else an input of its own.
class Builder {
 public:
  Builder(const Profile& profile, const Rules& rules, Random& random)
      : profile_(profile),
        model_(profile.model),
        random_(random),
        draft_(rules.library()),
        editor_{draft_, rules, idioms_, random},
        have_(profile.types.size()) {}

  Synthesis build() {
    grow();
    for (const Joint& joint : profile_.joints) {
      const auto is_missing = [&] {
        return !have_[pattern(joint.consumer).type].items[kPairs].contains(
            pattern(joint.producer).type);
      };
      if (is_missing() && !rebuild(joint)) copy(joint.position, joint.slot);
      grow();
    }
    for (size_t position = 0; position < model_.steps.size(); ++position) {
      const Pattern& original = pattern(profile_.pattern_at[position]);
      if (gain(original, first_type(model_, model_.steps[position].operands)).total > 0)
        copy(position), grow();
    }
    Synthesis result{draft_.finish(), {}};
    for (size_t type = 0; type < have_.size(); ++type) {
      for (int aspect = 0; aspect < kAspects; ++aspect) {
        result.kept[aspect].first += wanted(type, aspect) - missing(type, aspect);
        result.kept[aspect].second += wanted(type, aspect);
      }
    }
    return result;
  }

 private:
  using Values = Editor::Values;
  struct Gain {
    int total = 0;
    // Whether it lowers the number of layers that its type needs at least.
    bool pays = false;
  };
  struct Move {
    double score;
    size_t pattern, slot;
    ValueId value;
  };

  const Pattern& pattern(size_t number) const { return profile_.patterns[number]; }
  size_t producer_of(ValueId value) const {
    return value != kNoValue && size_t(value) < producers_.size() ? producers_[value] : kNoType;
  }
  static const TensorType* first_type(const Draft& draft, const Values& operands) {
    const bool known = !operands.empty() && draft.type(operands[0]).known();
    return known ? &draft.type(operands[0]) : nullptr;
  }

  size_t wanted(size_t type, int aspect) const {
    const size_t count = profile_.types[type].items[aspect].size();
    return aspect == kShapes ? std::min(count, kShapesKept) : count;
  }
  size_t missing(size_t type, int aspect) const {
    return wanted(type, aspect) - have_[type].items[aspect].size();
  }
  // Any shapes will do, since the original's are too large.
  bool lacks(size_t type, Aspect aspect, uint64_t item) const {
    return missing(type, aspect) > 0 && !have_[type].items[aspect].contains(item) &&
           (aspect == kShapes || profile_.types[type].items[aspect].contains(item));
  }

  Gain gain(const Pattern& layer, const TensorType* input, ValueId read = kNoValue) const {
    std::array<bool, kAspects> adds{};
    adds[kConfigurations] = lacks(layer.type, kConfigurations, layer.configuration);
    adds[kPairs] = lacks(layer.type, kPairs, producer_of(read));
    if (input) {
      for (const auto& [aspect, item] : input_items(*input))
        adds[aspect] = lacks(layer.type, aspect, item);
    }
    Gain found;
    size_t before = 0, after = 0;
    for (int aspect = 0; aspect < kAspects; ++aspect) {
      found.total += adds[aspect];
      before = std::max(before, missing(layer.type, aspect));
      after = std::max(after, missing(layer.type, aspect) - adds[aspect]);
    }
    found.pays = after < before;
    return found;
  }

  bool suits(const Pattern& layer, size_t slot, ValueId value) const {
    const TensorType &type = draft_.type(value),
                     original = layer.rule->operand_type(slot, layer.solution);
    return type.dtype == original.dtype && type.rank() == original.rank() &&
           !layer.rule->slots[slot].domain.required;
  }

  std::vector<Move> moves() {
    std::vector<Move> found;
    const Values values = draft_.readable(draft_.steps.size());
    for (size_t number = 0; number < profile_.patterns.size(); ++number) {
      const Pattern& layer = pattern(number);
      const auto is_missing = [&](int aspect) { return missing(layer.type, aspect) > 0; };
      if (!layer.rule || std::ranges::none_of(std::views::iota(0, int(kAspects)), is_missing))
        continue;
      const auto offer = [&](const TensorType* input, size_t slot, ValueId value, double bonus) {
        const Gain gained = gain(layer, input, value);
        if (gained.total > 0)
          found.push_back(
              {8 * gained.pays + gained.total + bonus + random_.unit(), number, slot, value});
      };
      // A new input has a shape that the layer has not had, or it is not placed. The model's first
      // layer comes first.
      TensorType open;
      if (!layer.rule->slots.empty()) open = layer.rule->operand_type(0, layer.solution);
      offer(open.known() ? &open : nullptr, 0, kNoValue, values.empty() && number == 0 ? 99 : -10);
      for (size_t slot : layer.data) {
        for (ValueId value : values) {
          if (producer_of(value) == kNoType || !suits(layer, slot, value)) continue;
          // The pairs of the original keep the model lifelike, even once they are covered.
          const bool is_usual =
              profile_.types[layer.type].items[kPairs].contains(producer_of(value));
          offer(slot == 0 ? &draft_.type(value) : nullptr, slot, value, is_usual * 0.7);
        }
      }
    }
    std::ranges::sort(found, std::greater{}, &Move::score);
    return found;
  }

  void grow() {
    const auto works = [&](const Move& move) {
      const auto key = std::tuple(move.pattern, move.slot, move.value);
      if (failed_.contains(key)) return false;
      return place(pattern(move.pattern), move.slot, move.value) || !failed_.insert(key).second;
    };
    while (std::ranges::any_of(moves(), works)) continue;
  }

  // Solves for small widths. The best solution has extents that the next layers can work on.
  bool solve_small(const Pattern& layer, const Values& operands, const TensorType* output,
                   Solution& best) {
    const Rule& rule = *layer.rule;
    double best_cost = INFINITY;
    std::vector<TensorType> types;
    for (int attempt = 0; attempt < kSolutions; ++attempt) {
      Assignment start = layer.solution.symbols;
      for (size_t symbol = 0; symbol < rule.body->symbol_count; ++symbol) {
        const int64_t small = random_.between(2, start[symbol] > 16 && attempt % 2 ? 16 : 8);
        if (!layer.held[symbol]) start[symbol] = std::min(start[symbol], small);
      }
      Solution found;
      const Query query{
          .output = output, .start = &start, .held = layer.held, .row = layer.solution.row};
      if (!editor_.fit(rule, operands, query, found)) continue;
      rule.output_types(found, types);
      const bool repeats = !types.empty() && shapes_.contains(types[0].hash());
      for (size_t slot = 0; slot < rule.slots.size(); ++slot)
        types.push_back(rule.operand_type(slot, found));
      // About 500 elements leave room for a few strides, and cost nothing to run.
      double cost = repeats + random_.unit();
      for (size_t i = 0; i < types.size(); ++i) {
        const double excess = std::log2(double(types[i].shape.footprint()) / 512);
        cost += types[i].shape.elements() == 0 ? 100
                : i == 0                       ? std::abs(excess) / 2
                                               : std::max(excess, 0.0);
      }
      if (cost < best_cost) best = found, best_cost = cost;
    }
    return best_cost < 100;
  }

  // Appends the layer, reading `value` at `slot`, unless that adds nothing.
  bool place(const Pattern& layer, size_t slot, ValueId value) {
    Values operands(layer.rule->slots.size(), kNoValue);
    if (value != kNoValue) operands[slot] = value;
    Solution solution;
    if (!solve_small(layer, operands, nullptr, solution)) return false;
    for (size_t other : layer.data) {
      if (value != kNoValue && other != slot) find_partner(layer, other, operands, solution);
    }
    TensorType input;
    if (!operands.empty()) input = layer.rule->operand_type(0, solution);
    return gain(layer, input.known() ? &input : nullptr, value).total > 0 &&
           append(layer, solution, operands);
  }

  // Gives a further slot of a merge an earlier tensor: one that makes a missing pair if it can.
  void find_partner(const Pattern& layer, size_t slot, Values& operands, Solution& solution) {
    Values values = draft_.readable(draft_.steps.size());
    random_.shuffle(values);
    const auto rank = [&](ValueId value) {
      const auto same_producer = [&](ValueId other) {
        return producer_of(other) == producer_of(value);
      };
      const bool is_new = lacks(layer.type, kPairs, producer_of(value)) &&
                          std::ranges::none_of(operands, same_producer);
      return is_new ? 0 : std::ranges::count(operands, value) ? 2 : 1;
    };
    std::ranges::stable_sort(values, {}, rank);
    for (ValueId value : values) {
      if (producer_of(value) == kNoType || !suits(layer, slot, value)) continue;
      operands[slot] = value;
      if (Solution found; solve_small(layer, operands, nullptr, found))
        return void(solution = found);
    }
    operands[slot] = kNoValue;
  }

  bool append(const Pattern& layer, const Solution& solution, Values operands) {
    const Draft::Step& original = model_.steps[layer.position];
    const Rule& rule = *layer.rule;
    for (size_t slot = 0; slot < operands.size(); ++slot) {
      if (operands[slot] != kNoValue) continue;
      const Source* source = model_.source(original.operands[slot]);
      Source made{source ? source->role : Role::Input, rule.operand_type(slot, solution)};
      const bool keeps_values =
          source && !rule.slots[slot].domain && source->recipe->name() != words::file;
      made.recipe =
          keeps_values ? for_any_shape(source->recipe) : rule.recipe(slot, solution, random_);
      operands[slot] = draft_.add_source(std::move(made));
    }
    Draft::Step& step = editor_.place(draft_.steps.size(), rule, solution, operands);
    step.call = rule.call(solution, random_, original.call.get());
    step.options = original.options;
    return admit(layer);
  }

  // Counts the last step, or takes it back if the rules refuse it.
  bool admit(const Pattern& layer) {
    if (audit(draft_, editor_.rules) >= Audit::RefusedGradient)
      return draft_.steps.pop_back(), false;
    const Draft::Step& step = draft_.steps.back();
    const auto note = [&](Aspect aspect, uint64_t item) {
      if (lacks(layer.type, aspect, item)) have_[layer.type].items[aspect].insert(item);
    };
    note(kConfigurations, layer.configuration);
    for (ValueId value : step.operands) note(kPairs, producer_of(value));
    if (const TensorType* input = first_type(draft_, step.operands)) {
      for (const auto& [aspect, item] : input_items(*input)) note(aspect, item);
    }
    producers_.resize(draft_.values.size(), kNoType);
    for (ValueId value : step.results) {
      producers_[value] = layer.type;
      shapes_.insert(draft_.type(value).hash());
    }
    return true;
  }

  // Makes a pair that no tensor so far could, by solving its producer for what its consumer takes.
  bool rebuild(const Joint& joint) {
    const Pattern &first = pattern(joint.producer), &second = pattern(joint.consumer);
    if (!first.rule || !second.rule || second.rule->slots[joint.slot].domain.required) return false;
    for (int attempt = 0; attempt < kSolutions; ++attempt) {
      Solution taken, given;
      if (!solve_small(second, {}, nullptr, taken)) continue;
      const TensorType between = second.rule->operand_type(joint.slot, taken);
      if (!solve_small(first, {}, &between, given)) continue;
      if (!append(first, given, Values(first.rule->slots.size(), kNoValue))) return false;
      Values operands(second.rule->slots.size(), kNoValue);
      operands[joint.slot] = draft_.steps.back().results[0];
      return append(second, taken, operands);
    }
    return false;
  }

  // Copies a layer at its own size, with the producer of its operand at `joined`. Other operands
  // become inputs, except indices and masks, which only their producers can give valid values.
  bool copy(size_t position, size_t joined = -1) {
    Draft::Step step = model_.steps[position];
    const auto is_small = [&](ValueId value) {
      const Source* source = model_.source(value);
      if (source && source->recipe->name() == words::file) return true;
      return model_.type(value).known() && model_.type(value).shape.footprint() <= kLargestCopy;
    };
    if (!std::ranges::all_of(step.operands, is_small) ||
        !std::ranges::all_of(step.results, is_small))
      return false;
    for (size_t slot = 0; slot < step.operands.size(); ++slot) {
      ValueId& value = step.operands[slot];
      const Source* source = model_.source(value);
      if (source || (slot != joined && is_inexact(model_.type(value).dtype))) {
        value = copies_.contains(value) ? copies_[value]
                : source                ? draft_.add_source(*source)
                                        : editor_.fresh(model_.type(value));
        if (Source* made = draft_.source(value)) made->grad = false;
      } else if (copies_.contains(value) || copy(model_.birth(value) - 1)) {
        value = copies_[value];
      } else {
        return false;
      }
    }
    const Values originals = std::exchange(step.results, {});
    std::vector<TensorType> outputs;
    for (ValueId value : originals) outputs.push_back(model_.type(value));
    draft_.set_results(step, outputs);
    const Values results = draft_.steps.emplace_back(std::move(step)).results;
    trust(draft_, editor_.rules);
    for (size_t i = 0; i < results.size(); ++i) {
      copies_[originals[i]] = results[i];
      draft_.values[results[i]].unstable = model_.values[originals[i]].unstable;
    }
    return admit(pattern(profile_.pattern_at[position]));
  }

  const Profile& profile_;
  const Draft& model_;
  Random& random_;
  const Idioms idioms_ = {};
  Draft draft_;
  Editor editor_;
  std::vector<Variety> have_;
  std::vector<size_t> producers_;  // The type of the layer that made each tensor.
  std::set<uint64_t> shapes_;
  std::set<std::tuple<size_t, size_t, ValueId>> failed_;
  std::map<ValueId, ValueId> copies_;
};

auto shortfall(const Synthesis& result) {
  size_t lost = 0;
  for (const auto& [kept, original] : result.kept) lost += original - kept;
  const auto inputs = std::ranges::count(result.graph.sources, Role::Input, &Source::role);
  return std::tuple(lost, result.graph.nodes.size(), inputs, result.graph.elements());
}

}  // namespace

Synthesis synthesise(const Graph& model, const Rules& rules, uint64_t seed) {
  const Profile profile(model, rules);
  Random random(seed);
  Synthesis best = Builder(profile, rules, random).build();
  const size_t effort = (best.graph.nodes.size() + 1) * (profile.patterns.size() + 1);
  for (size_t left = std::min(kMostRestarts, kEffort / effort); left > 0; --left) {
    Synthesis other = Builder(profile, rules, random).build();
    if (shortfall(other) < shortfall(best)) best = std::move(other);
  }
  return best;
}

}  // namespace neuri

#include "generate/gaps.h"

namespace neuri {
namespace {

// How many layers are weighed for one place, and then how many rules and solutions of one layer.
// The first is all of Keras's, and a sample of a larger library's.
constexpr size_t kLayersWeighed = 96, kLayersSolved = 3, kRulesWeighed = 64, kSolutions = 6;
constexpr size_t kStartsWeighed = 6;
// A pair takes a place in a chain to itself, where one layer can have many new parameters.
constexpr double kPairWorth = 3, kBridgeWorth = 0.5;
// Larger tensors cover no more, and run slower.
constexpr double kRoomyFootprint = 1024;
constexpr double kGradientShare = 0.35;

// Visits up to `most` items in a row, from a random one on.
template <typename Items, typename Visit>
void sample(const Items& items, size_t most, Random& random, Visit visit) {
  for (size_t left = std::min(most, items.size()), i = random.below(items.size()); left > 0;
       --left, i = i + 1 < items.size() ? i + 1 : 0) {
    visit(items[i]);
  }
}

// The `count` items with the highest scores, best first.
template <typename T>
void keep_best(std::vector<std::pair<double, T>>& scored, size_t count) {
  const auto end = scored.begin() + std::min(count, scored.size());
  std::partial_sort(scored.begin(), end, scored.end(),
                    [](const auto& a, const auto& b) { return a.first > b.first; });
  scored.erase(end, scored.end());
}

double handiness(const TensorType& type) {
  if (!type.known() || type.shape.elements() == 0) return 0.01;
  // Along an axis of one element, the layers that follow have little to get wrong.
  const double roomy = std::pow(0.5, std::ranges::count(type.shape, 1));
  return roomy * std::min(1.0, kRoomyFootprint / double(type.shape.footprint()));
}

}  // namespace

std::optional<Graph> GapFiller::fill(size_t nodes) {
  if (diversity_.space().layers().empty()) return std::nullopt;
  Draft draft(rules_.library());
  Editor editor{draft, rules_, idioms_, random_};
  if (!begin(editor) || audit(draft, rules_) != Audit::Checked) return std::nullopt;
  double trust = appraise(draft).trust;
  // What has failed before gets a short chain, so that it fails alone, and seldom joins fresh gaps.
  while (draft.steps.size() < nodes && random_.chance(std::sqrt(trust))) {
    const Draft before = draft;
    const Draft::Step& last = before.steps.back();
    if (last.results.empty() || !draft.type(last.results[0]).known()) break;
    if (!extend(editor, last.results[0], diversity_.space().find(last.call->name()))) break;
    const Diversity::Prospect added = appraise(draft);
    // A layer that adds nothing may still be the bridge to a gap.
    const double worth = added.gain > 0 ? added.trust : kBridgeWorth;
    if (!random_.chance(worth / stake_) || audit(draft, rules_) != Audit::Checked) {
      draft = before;
      break;
    }
    stake_ = std::max(stake_, added.gain);
    trust = added.trust;
  }
  if (random_.chance(kGradientShare))
    differentiate(draft, rules_, draw_gradient_step(idioms_, random_));
  Graph graph = draft.finish();
  return diversity_.novelty(graph) > 0 ? std::optional(std::move(graph)) : std::nullopt;
}

Diversity::Prospect GapFiller::appraise(const Draft& draft) {
  const Diversity::Prospect prospect = diversity_.prospect(draft.finish());
  const Layer& layer = *diversity_.space().find(draft.steps.back().call->name());
  prospect.own_gain > 0 ? diversity_.renew_hope(layer) : diversity_.disappoint(layer);
  return prospect;
}

double GapFiller::trust_in(double want) const {
  return want > 0 ? std::min(1.0, want / stake_) : 1;
}

double GapFiller::wants_successor(const Layer& layer, size_t rank) {
  double most = 0;
  if (!(layer.output_ranks >> rank & 1)) return most;
  for (const Layer* next : diversity_.space().taking(rank)) {
    most = std::max(most, diversity_.wants_pair(layer, *next));
    if (most == 1) break;
  }
  return most;
}

double GapFiller::wants_start(const Layer& layer) {
  double own = diversity_.wants_more_of(layer), after = 0;
  for (size_t dtype = 0; dtype < kDTypeNames.size(); ++dtype)
    own = std::max(own, diversity_.wants_dtype(layer.api, DType(dtype)));
  for (size_t rank = 0; rank <= Shape::kMaxRank && after < 1; ++rank) {
    own = std::max(own, diversity_.wants_rank(layer.api, rank));
    after = std::max(after, wants_successor(layer, rank));
  }
  return std::max(own * diversity_.hope(layer), after);
}

bool GapFiller::begin(Editor& editor) {
  const Layer* best = nullptr;
  double best_score = 0, want = 0;
  for (size_t i = 0; i < kStartsWeighed; ++i) {
    const Layer& layer = random_.pick(diversity_.space().layers());
    const double wanted = rules_.api(layer.api).rules.empty() ? 0 : wants_start(layer);
    if (const double score = wanted * jitter(); score > best_score)
      best = &layer, best_score = score, want = wanted;
  }
  if (!best || !random_.chance(std::sqrt(want))) return false;
  stake_ = want;
  const Choice choice = best_call(editor, *best, rules_.api(best->api).rules, kNoValue);
  if (choice.rule) place(editor, choice, kNoValue);
  return choice.rule;
}

bool GapFiller::extend(Editor& editor, ValueId value, const Layer* producer) {
  const TensorType type = editor.draft.type(value);
  const auto wants_pair = [&](const Layer& next) {
    const auto is_pair = [&](const Draft::Step& first, const Draft::Step& second) {
      return first.call->name() == producer->api && second.call->name() == next.api;
    };
    const std::vector<Draft::Step>& chain = editor.draft.steps;
    const bool is_new = producer && std::ranges::adjacent_find(chain, is_pair) == chain.end();
    return is_new ? diversity_.wants_pair(*producer, next) : 0;
  };
  std::vector<std::pair<double, const Layer*>> scored;
  sample(diversity_.space().taking(type.rank()), kLayersWeighed, random_, [&](const Layer* layer) {
    if (!(layer->dtypes & bit(type.dtype))) return;
    const double own = diversity_.wants_input(*layer, type) +
                       diversity_.wants_more_of(*layer) * diversity_.hope(*layer);
    const double bridge = wants_successor(*layer, type.rank()) / 4;
    const double want = kPairWorth * wants_pair(*layer) + own + bridge;
    // A dtype that the layer has failed in would take the pair down with it.
    const double trust = trust_in(diversity_.wants_dtype(layer->api, type.dtype));
    if (want > 0) scored.emplace_back(want * trust * jitter(), layer);
  });
  keep_best(scored, kLayersSolved);
  for (const auto& [score, layer] : scored) {
    const Choice choice = best_call(editor, *layer, layer->takers[type.rank()], value);
    if (choice.rule) return place(editor, choice, value), true;
  }
  return false;
}

DType GapFiller::wanted_dtype(const Layer& layer, const Rule& rule) {
  // The rest of the chain inherits the dtype, and float32 is the one that nearly every layer takes.
  DType best = DType::Float32;
  double best_score = stake_ * random_.unit();
  for (uint32_t mask = rule.dtypes->mask(rule.slots[0].column); mask; mask &= mask - 1) {
    const DType dtype = DType(std::countr_zero(mask));
    const double score = diversity_.wants_dtype(layer.api, dtype) * jitter();
    if (score > best_score) best = dtype, best_score = score;
  }
  return best;
}

GapFiller::Choice GapFiller::best_call(Editor& editor, const Layer& layer, const RuleList& rules,
                                       ValueId value) {
  std::array<double, Shape::kMaxRank + 1> successors;
  successors.fill(-1);
  const auto opens = [&](const Rule& rule) {
    if (rule.outputs.empty() || !rule.outputs[0].known) return 0.0;
    const size_t rank = rule.outputs[0].extents.size();
    return successors[rank] < 0 ? successors[rank] = wants_successor(layer, rank)
                                : successors[rank];
  };
  const auto trust_in_settings = [&](const Call& call) {
    double trust = 1;
    visit_settings(call, [&](const Setting& setting, auto) {
      if (!setting.symbolic) trust *= trust_in(diversity_.wants_setting(layer, setting));
    });
    return trust;
  };
  std::vector<std::pair<double, const Rule*>> scored;
  sample(rules, kRulesWeighed, random_, [&](const Rule* rule) {
    if (rule->set_aside || rule->traits & kUninitialised) return;
    double want = diversity_.wants_settings(*rule->pattern) + opens(*rule);
    if (!rule->slots.empty())
      want += diversity_.wants_rank(layer.api, rule->slots[0].extents.size());
    scored.emplace_back((want + stake_ / 2) * trust_in_settings(*rule->pattern) * jitter(), rule);
  });
  keep_best(scored, kSolutions);
  Choice best;
  std::vector<TensorType> outputs;
  for (size_t i = 0; i < kSolutions && !scored.empty(); ++i) {
    const Rule& rule = *scored[i % scored.size()].second;
    Choice choice{&rule};
    const bool is_open = value == kNoValue && !rule.slots.empty();
    const Query query{.preferred = is_open ? wanted_dtype(layer, rule) : DType::Unknown};
    if (!editor.fit(rule, {value}, query, choice.solution)) continue;
    choice.call = rule.call(choice.solution, random_);
    double gain = diversity_.wants_settings(*choice.call) + opens(rule);
    double handy = 1;
    if (!rule.slots.empty()) {
      const TensorType input = rule.operand_type(0, choice.solution);
      gain += diversity_.wants_input(layer, input);
      handy = handiness(input);
    }
    rule.output_types(choice.solution, outputs);
    if (!outputs.empty()) handy = std::min(handy, handiness(outputs[0]));
    choice.score = (gain + stake_ / 2) * trust_in_settings(*choice.call) * handy * jitter();
    if (choice.score > best.score) best = std::move(choice);
  }
  return best;
}

void GapFiller::place(Editor& editor, const Choice& choice, ValueId value) {
  Draft::Step& step =
      editor.place(editor.draft.steps.size(), *choice.rule, choice.solution, {value});
  step.call = choice.call;
  choose_missing_options(editor, diversity_, step, -1, stake_);
}

}  // namespace neuri

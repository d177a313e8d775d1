#include "generate/muffin.h"

namespace neuri {
namespace {

// The chance that a node of a chain feeds the next one, and not a later one.
constexpr double kMainRoad = 0.9;
constexpr size_t kCellSize = 10;
constexpr int kFreshStarts = 20, kLayersTried = 12, kRulesTried = 8;
// An adapter's weights are the product of two tensors' sizes.
constexpr int64_t kLargestTensor = 512;

void join(Structure& structure, size_t parent, size_t child) {
  if (!std::ranges::count(structure.parents[child], parent))
    structure.parents[child].push_back(parent);
}

// Wires the nodes from `first` to `last`, so that each lies on a path between those two.
void wire(Structure& structure, size_t first, size_t last, double main_road, Random& random) {
  for (size_t node = first; node < last; ++node)
    join(structure, node, random.chance(main_road) ? node + 1 : random.between(node + 1, last));
  for (size_t node = first + 1; node <= last; ++node) {
    if (structure.parents[node].empty())
      join(structure, random.chance(main_road) ? node - 1 : random.between(first, node - 1), node);
  }
}

Structure unwired(size_t nodes) {
  return {std::vector<std::vector<size_t>>(nodes), std::vector<bool>(nodes)};
}

// Has a batch axis and another, and suits the adapters.
bool is_handy(const TensorType& type) {
  return type.dtype == DType::Float32 && type.rank() >= 2 && type.shape.elements() > 0 &&
         type.shape.elements() <= kLargestTensor;
}

}  // namespace

Structure chain_with_skips(size_t nodes, Random& random) {
  Structure structure = unwired(nodes);
  wire(structure, 0, nodes - 1, kMainRoad, random);
  return structure;
}

Structure cells(size_t nodes, Random& random) {
  Structure structure = unwired(nodes);
  const size_t count = (nodes + kCellSize) / (kCellSize + 1);
  for (size_t cell = 0, first = 0; cell < count; ++cell) {
    const size_t end = (cell + 1) * nodes / count;
    const bool has_reduction = end - first > 1;
    if (first > 0) join(structure, first - 1, first);
    wire(structure, first, end - 1 - has_reduction, 0, random);
    if (has_reduction) join(structure, end - 2, end - 1), structure.reduces[end - 1] = true;
    first = end;
  }
  return structure;
}

std::optional<Graph> Muffin::generate(size_t nodes) {
  if (nodes == 0) return std::nullopt;
  for (int start = 0; start < kFreshStarts; ++start) {
    Draft draft(rules_.library());
    draft.plan = {draw_training_step(idioms_, random_)};
    Editor editor{draft, rules_, idioms_, random_};
    const auto shape = random_.one_of({chain_with_skips, cells});
    if (build(editor, shape(nodes, random_))) return draft.finish();
  }
  return std::nullopt;
}

bool Muffin::build(Editor& editor, const Structure& structure) {
  Draft& draft = editor.draft;
  TensorType input{DType::Float32, {}};
  input.shape.append(random_.between(1, 3));
  for (int64_t axes = random_.between(1, 4), i = 0; i < axes; ++i)
    input.shape.append(random_.between(2, axes < 3 ? 12 : 8 - axes));
  Editor::Values outputs;
  for (size_t node = 0; node < structure.parents.size(); ++node) {
    Editor::Values branches;
    for (size_t parent : structure.parents[node]) branches.push_back(outputs[parent]);
    if (branches.empty()) branches.push_back(editor.fresh(input));
    outputs.push_back(branches.size() > 1
                          ? add_merge(editor, branches)
                          : add_layer(editor, branches[0], structure.reduces[node]));
    if (outputs.back() == kNoValue) return false;
  }
  TensorType scores{DType::Float32, {}};
  scores.shape.append(draft.type(outputs.back()).shape[0]);
  scores.shape.append(random_.between(2, 10));
  size_t position = draft.steps.size();
  const ValueId adapted = editor.project(position, outputs.back(), scores);
  if (adapted == kNoValue && !idioms_.project.empty()) return false;
  // What else a layer returns, such as a state or indices, is no part of the loss.
  for (Draft::Value& value : draft.values) value.discarded = true;
  draft.returns = {adapted == kNoValue ? outputs.back() : adapted};
  // The optimiser may change every operand but the input, and those that need certain values.
  for (const Draft::Step& step : draft.steps) {
    for (size_t slot = 1; slot < step.operands.size(); ++slot) {
      Source* source = draft.source(step.operands[slot]);
      if (source && source->grad)
        source->role = step.rule->slots[slot].domain.required ? Role::Input : Role::Weight;
    }
  }
  return audit(draft, rules_) == Audit::Checked;
}

// A layer that has been used c times has the weight 1 / (c + 1).
const Space::Layer& Muffin::draw_layer(const std::vector<const Space::Layer*>& layers) {
  const auto weight = [&](const Space::Layer* layer) {
    return 1 / (diversity_.uses(*layer) + 1.0);
  };
  double total = 0;
  for (const Space::Layer* layer : layers) total += weight(layer);
  double point = random_.unit() * total;
  for (const Space::Layer* layer : layers) {
    if ((point -= weight(layer)) < 0) return *layer;
  }
  return *layers.back();
}

ValueId Muffin::add_layer(Editor& editor, ValueId input, bool reduces) {
  const size_t rank = editor.draft.type(input).rank();
  std::vector<const Space::Layer*> layers = diversity_.space().training(rank), pools;
  for (const Space::Layer* layer : layers) {
    if (reduces && std::ranges::count(idioms_.pool, layer->api)) pools.push_back(layer);
  }
  for (int i = 0; i < kLayersTried && !layers.empty(); ++i) {
    auto& choices = pools.empty() ? layers : pools;
    const Space::Layer& layer = draw_layer(choices);
    if (const ValueId output = try_layer(editor, layer, rank, {input}); output != kNoValue)
      return output;
    std::erase(choices, &layer);
  }
  return kNoValue;
}

ValueId Muffin::add_merge(Editor& editor, Editor::Values branches) {
  const Draft& draft = editor.draft;
  const TensorType type = draft.type(std::ranges::min(
      branches, {}, [&](ValueId value) { return draft.type(value).shape.elements(); }));
  for (ValueId& branch : branches) {
    size_t position = draft.steps.size();
    if (draft.type(branch) != type) branch = editor.project(position, branch, type);
    if (branch == kNoValue) return kNoValue;
  }
  std::vector<const Space::Layer*> merges;
  for (Atom api : idioms_.merge) {
    if (const Space::Layer* layer = diversity_.space().find(api)) merges.push_back(layer);
  }
  // Further branches join one at a time, so that only the last merge may change the shape.
  ValueId joined = branches[0];
  for (size_t next = 1; next < branches.size(); ++next) {
    ValueId made = kNoValue;
    for (int i = 0; i < kLayersTried && made == kNoValue && !merges.empty(); ++i) {
      const Draft before = draft;
      made = try_layer(editor, draw_layer(merges), type.rank(), {joined, branches[next]});
      if (made != kNoValue && next + 1 < branches.size() && draft.type(made) != type)
        editor.draft = before, made = kNoValue;
    }
    if ((joined = made) == kNoValue) break;
  }
  return joined;
}

ValueId Muffin::try_layer(Editor& editor, const Space::Layer& layer, size_t rank,
                          const Editor::Values& operands) {
  Draft& draft = editor.draft;
  const RuleList& takers = layer.takers[rank];
  Solution solution;
  std::vector<TensorType> outputs;
  for (int i = 0; i < kRulesTried && !takers.empty(); ++i) {
    const Rule& rule = *random_.pick(takers);
    const bool takes_all = operands.size() == 1 ||
                           (rule.slots.size() == operands.size() && !rule.slots[1].domain.required);
    if (rule.set_aside || !takes_all || !is_trainable(rule)) continue;
    if (!editor.fit(rule, operands, {.needs_grad = true}, solution)) continue;
    rule.output_types(solution, outputs);
    if (!is_handy(outputs[0]) || outputs[0].shape[0] != draft.type(operands[0]).shape[0]) continue;
    Draft::Step& step = editor.place(draft.steps.size(), rule, solution, operands);
    if (audit(draft, rules_) != Audit::Checked) {
      draft.steps.pop_back();
      continue;
    }
    choose_any_options(editor, step, random_.below(4));
    ++diversity_.uses(layer);
    return step.results[0];
  }
  return kNoValue;
}

}  // namespace neuri

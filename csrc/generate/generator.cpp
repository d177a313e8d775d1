#include "generate/generator.h"

#include "generate/instance.h"
#include "ir/words.h"

namespace neuri {
namespace {

// Failures in a row after which the graph is a dead end (say, of tensors that nothing takes).
constexpr int kPatience = 40;
constexpr int kFreshStarts = 50;
constexpr double kBackwardPass = 0.3;

// Gives a slot's preferred values to the default sources behind an operand. Most operators keep
// positive or small inputs so, which is what keeps a later log, sqrt or acos finite.
void pass_preference(Draft& draft, ValueId value, const Call& preferred, Random& random) {
  std::vector<bool> behind(draft.values.size());
  behind[value] = true;
  for (auto step = draft.steps.rbegin(); step != draft.steps.rend(); ++step) {
    if (std::ranges::none_of(step->results, [&](ValueId result) { return bool(behind[result]); }))
      continue;
    for (ValueId operand : step->operands) behind[operand] = true;
  }
  for (ValueId each = 0; size_t(each) < behind.size(); ++each) {
    Source* source = draft.source(each);
    if (behind[each] && source && is_inexact(source->type.dtype) &&
        source->recipe->name() == words::normal) {
      source->recipe = reseeded(preferred, random);
    }
  }
}

void keep_results_finite(Draft& draft, Random& random) {
  for (const Draft::Step& step : draft.steps) {
    for (size_t i = 0; i < step.operands.size(); ++i) {
      const CallPtr& preferred = step.rule->slots[i].domain.recipe;
      if (preferred && preferred->name() == words::uniform)
        pass_preference(draft, step.operands[i], *preferred, random);
    }
  }
}

}  // namespace

Graph Generator::generate(size_t nodes) {
  for (int start = 0; start < kFreshStarts; ++start) {
    Draft draft(rules_.library()), before = draft;
    Editor editor{draft, rules_, idioms_, random_};
    for (int failures = 0; draft.steps.size() < nodes && failures < kPatience;) {
      const size_t percentile = random_.below(100);
      const bool grew = draft.steps.empty() ? begin(editor)
                        : percentile < 60   ? grow_forward(editor)
                        : percentile < 90   ? grow_backward(editor)
                                            : grow_by_record(editor);
      if (grew && audit(draft, rules_) == Audit::Checked) {
        before = draft;
        failures = 0;
      } else {
        if (grew) draft = before;
        ++failures;
      }
    }
    if (draft.steps.size() < nodes) continue;
    keep_results_finite(draft, random_);
    for (Draft::Step& step : draft.steps) choose_any_options(editor, step, random_.below(3));
    if (random_.chance(kBackwardPass))
      differentiate(draft, rules_, draw_gradient_step(idioms_, random_));
    return draft.finish();
  }
  throw FormatError("the rules for " + rules_.library().text() +
                    " are too few to make a graph of " + std::to_string(nodes) + " nodes");
}

std::optional<Graph> Generator::follow(const std::vector<Sketched>& calls,
                                       const TensorType& input) {
  Draft draft(rules_.library());
  Editor editor{draft, rules_, idioms_, random_};
  Editor::Values results{editor.fresh(input)};
  for (const Sketched& call : calls) {
    Editor::Values operands;
    for (ValueId number : call.operands)
      operands.push_back(size_t(number) < results.size() ? results[number] : kNoValue);
    // What a compiler takes as a constant operand may be a plain argument here.
    while (!operands.empty() && operands.back() == kNoValue) operands.pop_back();
    size_t position = draft.steps.size();
    results.push_back(editor.apply(call.apis, position, operands));
    if (results.back() == kNoValue) return std::nullopt;
    // A form of the call may leave a tensor out, or want one of its own in that place.
    const auto& read = draft.steps.back().operands;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] != kNoValue && (i >= read.size() || read[i] != operands[i]))
        return std::nullopt;
    }
  }
  for (Source& source : std::span(draft.sources).subspan(1)) source.role = Role::Const;
  if (calls.empty() || audit(draft, rules_) != Audit::Checked) return std::nullopt;
  keep_results_finite(draft, random_);
  return draft.finish();
}

bool Generator::begin(Editor& editor) {
  const Rule* rule = random_.chance(0.2) ? rules_.draw_record(random_) : rules_.draw_rule(random_);
  Solution solution;
  if (!rule || !editor.fit(*rule, {}, {}, solution)) return false;
  editor.place(0, *rule, solution, {});
  return true;
}

bool Generator::grow_forward(Editor& editor) {
  const Draft& draft = editor.draft;
  const Editor::Values values = draft.readable(draft.steps.size());
  if (values.empty()) return false;
  // The later of two draws, so that graphs are deep more often than wide.
  const size_t first = random_.below(values.size()), second = random_.below(values.size());
  const ValueId value = random_.chance(0.4) ? values.back() : values[std::max(first, second)];
  const auto socket = rules_.draw_socket(draft.type(value), random_);
  return socket && editor.consume(*socket, value, draft.steps.size());
}

bool Generator::grow_by_record(Editor& editor) {
  const Draft& draft = editor.draft;
  const Editor::Values values = draft.readable(draft.steps.size());
  // A record fits only its very types, so several are tried; a miss costs nanoseconds.
  constexpr int kRecordsTried = 16;
  Solution solution;
  solution.row = 0;
  for (int i = 0; i < kRecordsTried; ++i) {
    const Rule* record = rules_.draw_record(random_);
    if (!record) break;
    if (record->slots.empty() || record->slots[0].domain.required) continue;
    const TensorType wanted = record->operand_type(0, solution);
    const auto found =
        std::ranges::find(values, wanted, [&](ValueId value) { return draft.type(value); });
    if (found == values.end()) continue;
    editor.place(draft.steps.size(), *record, solution, {*found});
    return true;
  }
  return false;
}

bool Generator::grow_backward(Editor& editor) {
  const Editor::Values sources = editor.draft.used_sources();
  if (sources.empty()) return false;
  const ValueId source = random_.pick(sources);
  // Any other recipe was chosen to keep its reader valid or finite.
  if (editor.draft.source(source)->recipe->name() != words::normal) return false;
  const Rule* rule = rules_.draw_producer(editor.draft.type(source), random_);
  return rule && editor.produce(*rule, source);
}

}  // namespace neuri

#include "ir/graph.h"

#include <set>

#include "ir/words.h"

namespace neuri {

std::optional<Role> role_named(std::string_view name) {
  const auto found = std::ranges::find(kRoleNames, name);
  if (found == kRoleNames.end()) return std::nullopt;
  return Role(found - kRoleNames.begin());
}

std::vector<int64_t> strides_like(const std::vector<int64_t>& strides, const Shape& shape) {
  std::set<std::pair<int64_t, size_t>> order;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis]) order.emplace(strides[axis], axis);
  }
  std::vector<int64_t> made(shape.size());
  int64_t stride = order.empty() ? 1 : order.begin()->first;
  for (const auto& [unused, axis] : order) {
    made[axis] = stride;
    stride *= std::max(shape[axis], 1);
  }
  return made;
}

bool can_be_scalar(const Source& source) {
  const auto is_its_type = [&](const auto& type) { return type.second == source.type.dtype; };
  return !source.type.rank() && !source.grad && std::ranges::any_of(kScalarTypes, is_its_type);
}

const CallPtr& plain_step(bool backward) {
  static const CallPtr steps[] = {flat_call(words::forward, {}), flat_call(words::backward, {})};
  return steps[backward];
}

std::string normal_code(std::string_view text) {
  std::string code;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = text.substr(0, end);
    code.append(line.substr(0, line.find_last_not_of(" \t") + 1)) += '\n';
    text.remove_prefix(std::min(end + 1 + (text.substr(end, 2) == "\r\n"), text.size()));
  }
  code.erase(0, code.find_first_not_of('\n'));
  if (!code.empty()) code.resize(code.find_last_not_of('\n') + 2);
  return code;
}

int Graph::version() const {
  const auto is_new_source = [](const Source& source) {
    return source.is_shared() || source.changes || source.layout == words::scalar;
  };
  const auto is_new_step = [](const CallPtr& step) {
    return std::ranges::any_of(words::step_options, [&](Atom key) { return step->keyword(key); });
  };
  return 1 + (!code.empty() || std::ranges::any_of(sources, is_new_source) ||
              std::ranges::any_of(plan, is_new_step));
}

std::vector<TensorType> Graph::types() const {
  std::vector<TensorType> all;
  all.reserve(sources.size() + nodes.size());
  for (const Source& source : sources) all.push_back(source.type);
  for (const Node& node : nodes) all.insert(all.end(), node.outputs.begin(), node.outputs.end());
  return all;
}

uint64_t Graph::digest() const {
  uint64_t hash = mix(library.hash(), sources.size(), nodes.size(), returns.size());
  for (const Source& source : sources) {
    hash = mix(hash, int(source.role) * 2 + source.grad, source.type.hash(), source.recipe->hash());
    if (source.changes) hash = mix(hash, source.changes->hash());
    if (source.is_shared()) hash = mix(hash, source.storage, source.tensor);
    if (source.is_plain()) continue;
    hash = mix(hash, source.offset, source.layout.hash());
    for (int64_t stride : source.strides) hash = mix(hash, stride);
  }
  for (const Node& node : nodes) {
    hash = mix(hash, node.call->hash() + node.outputs.size());
    for (ValueId operand : node.operands) hash = mix(hash, operand);
  }
  for (ValueId value : returns) hash = mix(hash, value);
  for (const CallPtr& step : plan) hash = mix(hash, step->hash());
  for (const CallPtr& mode : modes) hash = mix(hash, mode->hash());
  for (const char each : code) hash = mix(hash, uint8_t(each));
  return hash;
}

uint64_t Graph::bucket() const {
  uint64_t hash = nodes.empty() ? 0 : nodes.back().call->name().hash();
  for (const Source& source : sources)
    hash = source.layout ? mix(hash, source.layout.hash()) : hash;
  for (const CallPtr& mode : modes) hash = mix(hash, mode->name().hash());
  return hash;
}

int64_t Graph::elements() const {
  int64_t total = 0;
  for (const TensorType& type : types()) total += type.known() ? type.shape.elements() : 0;
  return total;
}

std::vector<ValueId> Graph::sinks() const {
  std::vector<bool> read(sources.size(), true);
  for (const Node& node : nodes) {
    for (ValueId operand : node.operands) read[operand] = true;
    read.resize(read.size() + node.outputs.size());
  }
  std::vector<ValueId> unread;
  for (size_t value = 0; value < read.size(); ++value) {
    if (!read[value]) unread.push_back(ValueId(value));
  }
  return unread;
}

Graph Graph::with_types(const std::vector<std::vector<TensorType>>& observed) const {
  if (observed.size() != nodes.size()) throw FormatError("expected the outputs of every node");
  constexpr ValueId kGone = -1;
  Graph typed = *this;
  std::vector<ValueId> renumbered;
  ValueId next = 0;
  while (size_t(next) < sources.size()) renumbered.push_back(next++);
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (ValueId& operand : typed.nodes[i].operands) {
      operand = renumbered[operand];
      if (operand == kGone) throw FormatError("a node reads an output that was not returned");
    }
    const size_t before = nodes[i].outputs.size(), after = observed[i].size();
    for (size_t k = 0; k < before; ++k) renumbered.push_back(k < after ? next + k : kGone);
    next += ValueId(after);
    typed.nodes[i].outputs = observed[i];
  }
  for (ValueId& value : typed.returns) value = renumbered[value];
  std::erase(typed.returns, kGone);
  return typed;
}

}  // namespace neuri

#include "rules/rules.h"

namespace neuri {
namespace {

// Draws that miss the dtype are cheap, and an exotic dtype fits few operators.
constexpr int kDraws = 24;

Atom stem_of(Atom api) {
  std::string_view name = api.text();
  name.remove_prefix(name.rfind('.') + 1);
  if (name.ends_with('_') && !name.ends_with("__")) name.remove_suffix(1);
  return Atom(name);
}

template <typename Map, typename Key>
const typename Map::mapped_type& find_or_empty(const Map& map, const Key& key) {
  static const typename Map::mapped_type empty{};
  const auto found = map.find(key);
  return found == map.end() ? empty : found->second;
}

}  // namespace

std::string Rules::add(std::string text, const std::string& origin) {
  RuleFile file = parse_rules(files_.emplace_back(std::move(text)), origin);
  if (file.library != library_) {
    throw FormatError(origin + ":1: these rules are for " + file.library.text() + ", not for " +
                      library_.text());
  }
  for (Rule& rule : file.rules) {
    const size_t number = rules_.size();
    indices_[&rules_.emplace_back(std::move(rule))] = number;
  }
  options_.insert(file.options.begin(), file.options.end());
  index_.reset();
  return file.version;
}

void Rules::set_aside(size_t index) {
  rules_.at(index).set_aside = true;
  index_.reset();
}

const Rules::Index& Rules::index() const {
  if (index_) return *index_;
  Index& index = index_.emplace();
  // In order of appearance: a hash table's order would make draws differ between builds.
  std::vector<const Api*> ordered;
  for (const bool records : {false, true}) {
    for (const Rule& rule : rules_) {
      if (rule.is_record() != records) continue;
      auto [entry, is_new] = index.apis.try_emplace(rule.api());
      Api& api = entry->second;
      if (is_new) {
        api.stem = stem_of(rule.api());
        api.options = find_or_empty(options_, rule.api());
        ordered.push_back(&api);
      }
      api.traits |= rule.traits;
      if (rule.set_aside) continue;
      (records ? api.records : api.rules).push_back(&rule);
      const auto rank = [](const Slot& slot) { return slot.extents.size(); };
      index.forms[form_key(*rule.pattern, rule.slots, rank)].push_back(&rule);
    }
  }
  for (const Api* api : ordered) {
    index.stems[api->stem].push_back(api);
    if (!api->rules.empty()) index.with_rules.push_back(api);
    if (!api->records.empty()) index.with_records.push_back(api);
    index_ranks(*api, index);
  }
  return index;
}

void Rules::index_ranks(const Api& api, Index& index) {
  std::array<std::vector<Socket>, Shape::kMaxRank + 1> sockets;
  std::array<RuleList, Shape::kMaxRank + 1> producers;
  for (const Rule* rule : api.rules) {
    for (size_t i = 0; i < rule->slots.size(); ++i) {
      const Slot& slot = rule->slots[i];
      if (!slot.domain.required)
        sockets[slot.extents.size()].push_back(
            {rule, uint32_t(i), rule->dtypes->mask(slot.column)});
    }
    if (!rule->outputs.empty() && rule->outputs[0].known) {
      producers[rule->outputs[0].extents.size()].push_back(rule);
    }
  }
  for (size_t rank = 0; rank < sockets.size(); ++rank) {
    if (!sockets[rank].empty()) index.sockets[rank].push_back(std::move(sockets[rank]));
    if (!producers[rank].empty()) index.producers[rank].push_back(std::move(producers[rank]));
  }
}

const RuleList& Rules::of_form(const Call& call, std::span<const Operand> operands) const {
  const auto rank = [](const Operand& operand) { return operand.type->rank(); };
  return find_or_empty(index().forms, form_key(call, operands, rank));
}

const Rule* Rules::accepting(const Call& call, std::span<const Operand> operands,
                             Solution& solution) const {
  for (const Rule* rule : of_form(call, operands)) {
    if (rule->accepts(call, operands, solution)) return rule;
  }
  return nullptr;
}

const Api& Rules::api(Atom name) const { return find_or_empty(index().apis, name); }

const std::vector<const Api*>& Rules::spellings(Atom stem) const {
  return find_or_empty(index().stems, stem);
}

const Rule* Rules::draw_rule(Random& random) const {
  const auto& apis = index().with_rules;
  return apis.empty() ? nullptr : random.pick(random.pick(apis)->rules);
}

const Rule* Rules::draw_record(Random& random) const {
  const auto& apis = index().with_records;
  return apis.empty() ? nullptr : random.pick(random.pick(apis)->records);
}

std::optional<Socket> Rules::draw_socket(const TensorType& type, Random& random) const {
  const auto& apis = index().sockets[type.rank()];
  for (int draw = 0; draw < kDraws && !apis.empty(); ++draw) {
    const Socket& socket = random.pick(random.pick(apis));
    if (socket.dtypes & bit(type.dtype)) return socket;
  }
  return std::nullopt;
}

const Rule* Rules::draw_producer(const TensorType& type, Random& random) const {
  const auto& apis = index().producers[type.rank()];
  for (int draw = 0; draw < kDraws && !apis.empty(); ++draw) {
    const Rule* rule = random.pick(random.pick(apis));
    if (rule->dtypes->mask(rule->dtypes->input_count()) & bit(type.dtype)) return rule;
  }
  return nullptr;
}

}  // namespace neuri

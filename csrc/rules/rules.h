#pragma once

#include <deque>
#include <unordered_map>

#include "rules/rule.h"

namespace neuri {

using RuleList = std::vector<const Rule*>;

struct Api {
  RuleList rules;  // Families and inferred rules.
  RuleList records;
  Options options;
  uint16_t traits = 0;
  // The name without its module and in-place underscore: all spellings of an operator share it.
  Atom stem;
};

// A place where a tensor fits into a rule.
struct Socket {
  const Rule* rule;
  uint32_t slot;
  uint32_t dtypes;  // A bit for each that it takes.
};

// The operator knowledge of one library, indexed for checking, mutation and generation.
class Rules {
 public:
  explicit Rules(Atom library) : library_(library) {}
  Rules(const Rules&) = delete;

  // Returns the library version that the file names.
  std::string add(std::string text, const std::string& origin);
  void set_aside(size_t index);

  Atom library() const { return library_; }
  size_t size() const { return rules_.size(); }
  const Rule& operator[](size_t index) const { return rules_.at(index); }
  size_t index_of(const Rule& rule) const { return indices_.at(&rule); }

  // Entries describe a call without its options.
  SplitCall split(const CallPtr& call) const {
    return options_.empty() ? SplitCall{call, nullptr}
                            : split_options(call, api(call->name()).options);
  }
  // The entries of the call's form, records last.
  const RuleList& of_form(const Call& call, std::span<const Operand> operands) const;
  const Rule* accepting(const Call& call, std::span<const Operand> operands,
                        Solution& solution) const;
  // Empty if nothing is known of it.
  const Api& api(Atom name) const;
  const std::vector<const Api*>& spellings(Atom stem) const;

  // Each draw chooses an API first, so that one with many forms is not favoured. Null if there is
  // nothing to draw.
  const Rule* draw_rule(Random& random) const;
  const Rule* draw_record(Random& random) const;
  // A slot that takes any values of the type's rank and dtype.
  std::optional<Socket> draw_socket(const TensorType& type, Random& random) const;
  // A rule whose first output has the type's rank and dtype.
  const Rule* draw_producer(const TensorType& type, Random& random) const;

 private:
  template <typename T>
  using ByRankAndApi = std::array<std::vector<std::vector<T>>, Shape::kMaxRank + 1>;

  struct Index {
    std::unordered_map<uint64_t, RuleList> forms;
    std::unordered_map<Atom, Api, AtomHash> apis;
    std::unordered_map<Atom, std::vector<const Api*>, AtomHash> stems;
    std::vector<const Api*> with_rules, with_records;
    ByRankAndApi<Socket> sockets;
    ByRankAndApi<const Rule*> producers;
  };

  // Built on first use, so that adding or setting aside many entries costs one pass.
  const Index& index() const;
  static void index_ranks(const Api& api, Index& index);

  Atom library_;
  std::deque<std::string> files_;
  std::deque<Rule> rules_;
  std::unordered_map<Atom, Options, AtomHash> options_;  // The first statement for an API counts.
  std::unordered_map<const Rule*, size_t> indices_;
  mutable std::optional<Index> index_;
};

}  // namespace neuri

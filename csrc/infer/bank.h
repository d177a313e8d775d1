#pragma once

#include <optional>
#include <span>
#include <unordered_map>

#include "infer/forest.h"

namespace neuri::infer {

// Every small expression over some terms and the constants 1 and 2, enumerated bottom-up, smallest
// first. Two things keep it small. By rarity, a term appears once, and no part is all constants.
// By equivalence, an expression is dropped if an earlier one has its values on the rows, so one of
// each meaning is left, however differently the two are written.
class Bank {
 public:
  // Expressions are told apart on so many rows. An answer is then checked on all.
  static constexpr size_t kSample = 24;

  Bank(Forest& forest, std::span<const size_t> terms, const Rows& rows, int operations);

  std::vector<Id> expressions() const;
  // A member that gives the target.
  std::optional<Id> find(const Column& target) const;
  // One operation on two members that gives it. Each member tells what the other would have to be,
  // so this reaches twice as far as the bank does, in one pass.
  std::optional<Id> combine(const Column& target) const;

 private:
  using Values = std::array<int64_t, kSample>;
  struct Member {
    Id id;
    uint32_t terms;  // A bit for each that it uses.
    Values values;
  };

  static uint64_t fingerprint(const Values& values);
  void offer(Op op, size_t left, size_t right);
  Values sampled(const Column& column) const;
  const Member* with_values(const Values& values) const;

  Forest& forest_;
  const Rows& rows_;
  std::array<uint32_t, kSample> sample_;
  std::vector<Member> members_;
  std::unordered_map<uint64_t, uint32_t> by_fingerprint_;
};

}  // namespace neuri::infer

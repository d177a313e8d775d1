#include "infer/bank.h"

namespace neuri::infer {

Bank::Bank(Forest& forest, std::span<const size_t> terms, const Rows& rows, int operations)
    : forest_(forest), rows_(rows) {
  for (size_t i = 0; i < kSample; ++i) sample_[i] = rows[i * rows.size() / kSample];
  const auto plant = [&](Id id, uint32_t used) {
    Member member{id, used, {}};
    for (size_t i = 0; i < kSample; ++i) member.values[i] = forest.value(id, sample_[i]);
    if (by_fingerprint_.emplace(fingerprint(member.values), members_.size()).second) {
      members_.push_back(member);
    }
  };
  for (size_t i = 0; i < terms.size(); ++i) plant(forest.leaf(terms[i]), 1u << i);
  for (const int64_t value : {1, 2}) plant(forest.constant(value), 0);
  // The members with n operations lie from starts[n] to starts[n + 1].
  std::vector<size_t> starts = {0, members_.size()};
  for (int size = 1; size <= operations; ++size) {
    for (const Op op : kBinaryOps) {
      for (int left = size - 1; left >= 0; --left) {
        const int right = size - 1 - left;
        for (size_t a = starts[left]; a < starts[left + 1]; ++a) {
          for (size_t b = starts[right]; b < starts[right + 1]; ++b) offer(op, a, b);
        }
      }
    }
    starts.push_back(members_.size());
  }
}

void Bank::offer(Op op, size_t left, size_t right) {
  const Member &a = members_[left], &b = members_[right];
  if ((a.terms & b.terms) || !(a.terms | b.terms) || (commutes(op) && left < right)) return;
  Member member{0, a.terms | b.terms, {}};
  for (size_t i = 0; i < kSample; ++i) {
    member.values[i] = apply(op, a.values[i], b.values[i]);
    if (member.values[i] == kUndefined) return;
  }
  if (!by_fingerprint_.emplace(fingerprint(member.values), members_.size()).second) return;
  member.id = forest_.binary(op, a.id, b.id);
  members_.push_back(member);
}

uint64_t Bank::fingerprint(const Values& values) {
  uint64_t hash = 0;
  for (const int64_t value : values) hash = (hash ^ (hash >> 29) ^ value) * 0x9e3779b97f4a7c15 + 1;
  return hash;
}

Bank::Values Bank::sampled(const Column& column) const {
  Values values;
  for (size_t i = 0; i < kSample; ++i) values[i] = column[sample_[i]];
  return values;
}

const Bank::Member* Bank::with_values(const Values& values) const {
  const auto found = by_fingerprint_.find(fingerprint(values));
  return found == by_fingerprint_.end() ? nullptr : &members_[found->second];
}

std::vector<Id> Bank::expressions() const {
  std::vector<Id> ids;
  for (const Member& member : members_) ids.push_back(member.id);
  return ids;
}

std::optional<Id> Bank::find(const Column& target) const {
  const Member* member = with_values(sampled(target));
  if (member && forest_.fits(member->id, rows_, target)) return member->id;
  return std::nullopt;
}

std::optional<Id> Bank::combine(const Column& target) const {
  const Values wanted = sampled(target);
  constexpr std::pair<Op, Op> kInverses[] = {
      {Op::Add, Op::Subtract}, {Op::Subtract, Op::Add}, {Op::Multiply, Op::Divide}};
  for (const Member& right : members_) {
    for (const auto& [op, inverse] : kInverses) {
      Values needed;
      size_t i = 0;
      for (; i < kSample; ++i) {
        needed[i] = apply(inverse, wanted[i], right.values[i]);
        if (apply(op, needed[i], right.values[i]) != wanted[i]) break;
      }
      const Member* left = i == kSample ? with_values(needed) : nullptr;
      if (!left) continue;
      const Id whole = forest_.binary(op, left->id, right.id);
      if (forest_.fits(whole, rows_, target)) return whole;
    }
  }
  return std::nullopt;
}

}  // namespace neuri::infer

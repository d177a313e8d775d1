#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace neuri::infer {

// Some of the examples, a bit each.
class RowSet {
 public:
  explicit RowSet(size_t rows) : words_((rows + 63) / 64) {}
  void add(size_t row) { words_[row / 64] |= uint64_t{1} << (row % 64); }
  bool has(size_t row) const { return words_[row / 64] >> (row % 64) & 1; }
  bool any() const {
    return std::ranges::any_of(words_, [](uint64_t word) { return word != 0; });
  }
  size_t common(const RowSet& other) const {
    size_t count = 0;
    for (size_t i = 0; i < words_.size(); ++i) count += std::popcount(words_[i] & other.words_[i]);
    return count;
  }
  bool meets(const RowSet& a, const RowSet& b) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      if (words_[i] & a.words_[i] & b.words_[i]) return true;
    }
    return false;
  }
  void keep(const RowSet& other) {
    for (size_t i = 0; i < words_.size(); ++i) words_[i] &= other.words_[i];
  }
  void remove(const RowSet& other) {
    for (size_t i = 0; i < words_.size(); ++i) words_[i] &= ~other.words_[i];
  }
  template <typename Visit>
  void each_common(const RowSet& other, Visit visit) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      for (uint64_t word = words_[i] & other.words_[i]; word; word &= word - 1) {
        visit(i * 64 + std::countr_zero(word));
      }
    }
  }

 private:
  std::vector<uint64_t> words_;
};

}  // namespace neuri::infer

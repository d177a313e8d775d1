// The standard distributions differ between implementations, and equal seeds must give equal
// graphs.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <utility>

#include "ir/hash.h"

namespace neuri {

class Random {
 public:
  explicit Random(uint64_t seed) : state_(scramble(seed)) {}

  uint64_t next() { return scramble(state_ += kGoldenRatio); }
  size_t below(size_t bound) { return ((next() >> 32) * bound) >> 32; }
  int64_t between(int64_t low, int64_t high) { return low + int64_t(below(high - low + 1)); }
  double unit() { return double(next() >> 11) * 0x1p-53; }
  bool chance(double probability) { return unit() < probability; }

  template <typename Items>
  const auto& pick(const Items& items) {
    return items[below(std::size(items))];
  }
  template <typename T>
  T one_of(std::initializer_list<T> items) {
    return items.begin()[below(items.size())];
  }
  template <typename Items>
  void shuffle(Items& items) {
    for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
  }

 private:
  uint64_t state_;
};

}  // namespace neuri

// Bitmaps of sites. Every operation is lock-free, so signal handlers and other processes may share
// them.
#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

namespace neuri::coverage {

using Site = uint32_t;
using Sites = std::vector<Site>;
using Word = std::atomic<uint64_t>;
static_assert(Word::is_always_lock_free);

constexpr size_t kWordBits = 64;

constexpr size_t words_for(size_t bits) { return (bits + kWordBits - 1) / kWordBits; }
constexpr uint64_t mask_of(size_t bit) { return uint64_t{1} << (bit % kWordBits); }

inline bool test_bit(const Word* words, size_t bit) {
  return words[bit / kWordBits].load(std::memory_order_relaxed) & mask_of(bit);
}

// Whether this call was the one that set it.
inline bool set_bit(Word* words, size_t bit) {
  return !test_bit(words, bit) && !(words[bit / kWordBits].fetch_or(mask_of(bit)) & mask_of(bit));
}

inline void clear_bit(Word* words, size_t bit) { words[bit / kWordBits] &= ~mask_of(bit); }

// Visits the number of each bit of `word`, which is the word at `index` of its bitmap.
template <typename Visit>
void for_each_bit(uint64_t word, size_t index, Visit visit) {
  for (; word; word &= word - 1) {
    visit(static_cast<Site>(index * kWordBits + static_cast<size_t>(std::countr_zero(word))));
  }
}

// A private bitmap. It comes from calloc, so that only the pages in use cost memory and fork time.
class Bitmap {
 public:
  explicit Bitmap(size_t bits)
      : words_(static_cast<Word*>(std::calloc(words_for(bits) + 1, sizeof(Word))), std::free) {
    if (!words_) throw std::bad_alloc();
  }

  Word* words() const { return words_.get(); }

 private:
  std::unique_ptr<Word, void (*)(void*)> words_;
};

// Sites that were hit and are not yet taken. Each level says which words of the one below hold
// something, so taking costs in proportion to the hits, and the log cannot overflow.
class HitLog {
 public:
  explicit HitLog(size_t sites)
      : sites_(sites),
        middle_(words_for(sites)),
        top_(words_for(words_for(sites))),
        top_words_(words_for(words_for(words_for(sites)))) {}

  // Adding goes up the levels and draining goes down, so a hit that races a drain is not lost.
  void add(Site site) noexcept {
    sites_.words()[site / kWordBits] |= mask_of(site);
    middle_.words()[site / kWordBits / kWordBits] |= mask_of(site / kWordBits);
    top_.words()[site / kWordBits / kWordBits / kWordBits] |= mask_of(site / kWordBits / kWordBits);
    any_ = true;
  }

  // In ascending order.
  Sites drain() {
    Sites hits;
    if (!any_) return hits;
    any_ = false;
    for (size_t top = 0; top < top_words_; ++top) {
      drain_word(top_, top, [&](Site middle) {
        drain_word(middle_, middle, [&](Site word) {
          drain_word(sites_, word, [&](Site site) { hits.push_back(site); });
        });
      });
    }
    return hits;
  }

 private:
  template <typename Visit>
  static void drain_word(Bitmap& level, size_t index, Visit visit) {
    Word& word = level.words()[index];
    if (word.load()) for_each_bit(word.exchange(0), index, visit);
  }

  Bitmap sites_, middle_, top_;
  size_t top_words_;
  std::atomic<bool> any_ = false;
};

}  // namespace neuri::coverage

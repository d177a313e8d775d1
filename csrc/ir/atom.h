#pragma once

#include <string>
#include <string_view>

#include "ir/hash.h"

namespace neuri {

// An interned string, compared by address. Interning relies on the caller's lock (Python's GIL).
class Atom {
 public:
  struct Entry {
    std::string text;
    uint64_t hash;
    uint32_t id;
  };

  Atom() = default;
  explicit Atom(std::string_view text);

  explicit operator bool() const { return entry_ != nullptr; }
  bool operator==(const Atom&) const = default;
  const std::string& text() const { return entry_->text; }
  uint64_t hash() const { return entry_ ? entry_->hash : 0; }
  // Dense, and private to this process.
  uint32_t id() const { return entry_->id; }

 private:
  const Entry* entry_ = nullptr;
};

struct AtomHash {
  size_t operator()(Atom atom) const { return atom.hash(); }
};

}  // namespace neuri

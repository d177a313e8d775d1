#include "ir/atom.h"

#include <deque>
#include <mutex>
#include <unordered_map>

namespace neuri {

Atom::Atom(std::string_view text) {
  static std::deque<Entry> entries;
  static std::unordered_map<std::string_view, const Entry*> by_text;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (auto found = by_text.find(text); found != by_text.end()) {
    entry_ = found->second;
    return;
  }
  entries.push_back({std::string(text), hash_text(text), uint32_t(entries.size())});
  entry_ = &entries.back();
  by_text.emplace(entry_->text, entry_);
}

}  // namespace neuri

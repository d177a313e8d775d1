#include "coverage/collector.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace neuri::coverage {

Collector::Collector(std::shared_ptr<SiteSet> seen, bool direct)
    : seen_(std::move(seen)),
      direct_(direct),
      hits_(seen_->capacity()),
      disarmed_(seen_->native_sites()),
      spent_(seen_->capacity()) {}

std::optional<std::string> Collector::arm(const std::vector<runtime::Module>& modules) {
  size_t sites = 0;
  for (const runtime::Module& module : modules) sites += module.addresses.size();
  if (sites != seen_->native_sites()) {
    throw std::invalid_argument(seen_->path() + " was made for another numbering of sites");
  }
  if (sites == 0) return std::nullopt;
  traps_ = &runtime::Traps::install(modules, *this);
  prepare_fork();
  return arm_loaded();
}

void Collector::adopt_loaded() {
  if (!traps_) return;
  if (auto problem = traps_->adopt_loaded()) problem_ = std::move(problem);
}

std::optional<std::string> Collector::arm_loaded() {
  adopt_loaded();
  return std::exchange(problem_, std::nullopt);
}

void Collector::close() {
  if (traps_) traps_->clear_all();
  traps_ = nullptr;
}

void Collector::hit(Site site) noexcept {
  if (direct_) {
    seen_->add(site);
  } else {
    hits_.add(site);
  }
}

void Collector::prepare_fork() {
  for (const Site site : hits_.drain()) arm_if_unseen(site);
  if (!traps_) return;
  adopt_loaded();
  traps_->reclaim_signal();
  const Site native_sites = seen_->native_sites();
  for (size_t index = 0; index < words_for(native_sites); ++index) {
    Word& disarmed = disarmed_.words()[index];
    const uint64_t gained = seen_->words()[index] & ~disarmed;
    if (!gained) continue;
    disarmed |= gained;
    for_each_bit(gained, index, [&](Site site) {
      if (site < native_sites) traps_->clear(site);
    });
  }
}

void Collector::record(std::span<const Site> sites) {
  seen_->check(sites);
  for (const Site site : sites) {
    if (set_bit(spent_.words(), site)) hit(site);
  }
}

Sites Collector::take() {
  Sites hits = take_all();
  std::erase_if(hits, [&](Site site) { return seen_->contains(site); });
  return hits;
}

Sites Collector::take_all() {
  adopt_loaded();
  if (++takes_ % kShortestDelay == 0) release_deferred();
  return hits_.drain();
}

void Collector::arm_site(Site site) {
  if (site >= seen_->native_sites()) {
    clear_bit(spent_.words(), site);
  } else if (traps_) {
    traps_->set(site);
  }
}

void Collector::arm_if_unseen(Site site) {
  if (!seen_->contains(site)) arm_site(site);
}

void Collector::rearm(std::span<const Site> sites) {
  seen_->check(sites);
  for (const Site site : sites) arm_site(site);
}

void Collector::reopen(std::span<const Site> sites) {
  seen_->check(sites);
  for (const Site site : sites) {
    // Sites without a trap cost nothing more when they are armed, so they need not wait.
    const unsigned earlier = site < seen_->native_sites() ? reopenings_[site]++ : 0;
    if (earlier < kPromptReopenings) {
      arm_if_unseen(site);
    } else {
      deferred_[std::min(earlier - kPromptReopenings, kDelays - 1)].push_back(site);
    }
  }
}

void Collector::release_deferred() {
  for (unsigned level = 0; level < kDelays && takes_ % (kShortestDelay << level) == 0; ++level) {
    for (const Site site : deferred_[level]) arm_if_unseen(site);
    deferred_[level].clear();
  }
}

}  // namespace neuri::coverage

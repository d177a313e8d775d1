// What one process has hit. A site reports once, and is then silent until it is armed again.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "coverage/bits.h"
#include "coverage/site_set.h"
#include "runtime/traps.h"

namespace neuri::coverage {

// Hits may come from any thread; the methods are for one thread at a time. Once it has armed
// modules, a collector must never be freed (see Traps::install).
class Collector final : private runtime::Listener {
 public:
  // With `direct`, hits go straight into the set, where a crash cannot lose them.
  Collector(std::shared_ptr<SiteSet> seen, bool direct);

  // Sets a trap on each native site that the set lacks, or returns why that is impossible.
  // A module that is loaded later is armed by the next take, prepare_fork or arm_loaded.
  std::optional<std::string> arm(const std::vector<runtime::Module>& modules);
  // Returns why a module could not be armed, if that has not been told yet.
  std::optional<std::string> arm_loaded();
  size_t armed_modules() const { return traps_ ? traps_->adopted() : 0; }
  // Removes every trap for good.
  void close();
  bool reclaim_signal() { return traps_ && traps_->reclaim_signal(); }

  // Disarms what the set has gained, and forgets and re-arms this process's other hits.
  void prepare_fork();

  // Hits of sites that have no trap, such as Python arcs. Those that are not armed are ignored.
  void record(std::span<const Site> sites);

  // The hits since the last take, without and with those that the set has.
  Sites take();
  Sites take_all();

  void rearm(std::span<const Site> sites);
  // Re-arms sites that a rejected case reached: at once at first, and then ever more rarely.
  void reopen(std::span<const Site> sites);

  const SiteSet& seen() const { return *seen_; }

 private:
  // A site that a valid case can reach too is usually claimed within this many reopenings.
  static constexpr unsigned kPromptReopenings = 4;
  // A rejection passes about a thousand sites at 5 microseconds each, which once in this many
  // takes is a few percent of the cheapest cases.
  static constexpr uint64_t kShortestDelay = 256;
  // The delay doubles up to 16,384 takes, so that no site stays shut for more than seconds.
  static constexpr unsigned kDelays = 7;

  void hit(Site site) noexcept override;
  bool wants(Site site) const override { return !seen_->contains(site); }
  void adopt_loaded();
  void arm_site(Site site);
  void arm_if_unseen(Site site);
  void release_deferred();

  std::shared_ptr<SiteSet> seen_;
  bool direct_;
  runtime::Traps* traps_ = nullptr;
  std::optional<std::string> problem_;
  HitLog hits_;
  Bitmap disarmed_;  // Native sites of the set whose traps prepare_fork has removed.
  Bitmap spent_;     // Sites without a trap that have reported.
  std::unordered_map<Site, unsigned> reopenings_;
  std::array<Sites, kDelays> deferred_;
  uint64_t takes_ = 0;
};

}  // namespace neuri::coverage

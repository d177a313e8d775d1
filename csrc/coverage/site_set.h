// The sites that a campaign has reached, in a file that all of its processes map.
#pragma once

#include <span>
#include <string>

#include "coverage/bits.h"

namespace neuri::coverage {

// Native sites come first, and then this many numbers for Python arcs. An arc's number is a hash,
// and of 100,000 arcs about 75 share theirs.
constexpr Site kPythonSites = 1 << 26;
// The numbers after those are hashes of the names of GPU kernels.
constexpr Site kKernelSites = 1 << 22;
constexpr Site kHashedSites = kPythonSites + kKernelSites;

class SiteSet {
 public:
  // Writes an empty set. Processes that have an older one at that path open keep the older one.
  static void create(const std::string& path, Site native_sites);

  // Throws std::system_error, or std::invalid_argument if the file is not a site set.
  explicit SiteSet(std::string path);
  SiteSet(const SiteSet&) = delete;
  ~SiteSet();

  const std::string& path() const { return path_; }
  Site native_sites() const { return static_cast<Site>(header_->native_sites); }
  Site capacity() const { return native_sites() + kHashedSites; }
  uint64_t native_count() const { return header_->native_count; }
  uint64_t python_count() const { return header_->python_count; }
  uint64_t kernel_count() const { return header_->kernel_count; }
  uint64_t size() const { return native_count() + python_count() + kernel_count(); }
  uint64_t count_below(Site end) const;
  const Word* words() const { return words_; }

  bool contains(Site site) const { return test_bit(words_, site); }
  // Whether the site is new. Of several processes that add it at once, exactly one is told so.
  bool add(Site site) noexcept;
  // Adds the sites, and returns those that were new.
  Sites claim(std::span<const Site> sites);
  Sites sites() const;

  // Throws std::out_of_range unless every site has a place in the set.
  void check(std::span<const Site> sites) const;

 private:
  struct Header {
    uint64_t magic;
    uint64_t native_sites;
    Word native_count;
    Word python_count;
    Word kernel_count;
  };

  static size_t file_size(uint64_t native_sites);

  std::string path_;
  size_t size_;
  Header* header_;
  Word* words_;
};

}  // namespace neuri::coverage

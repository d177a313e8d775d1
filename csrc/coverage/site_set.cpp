#include "coverage/site_set.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <stdexcept>
#include <system_error>

namespace neuri::coverage {
namespace {

constexpr uint64_t kMagic = 0x317465537275656e;  // "neurSet1"

class File {
 public:
  File(const std::string& path, int flags)
      : path_(path), descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    require(descriptor_ >= 0);
  }
  File(const File&) = delete;
  ~File() { close(descriptor_); }

  int descriptor() const { return descriptor_; }
  void require(bool succeeded) const {
    if (!succeeded) throw std::system_error(errno, std::generic_category(), path_);
  }

 private:
  const std::string& path_;
  int descriptor_;
};

}  // namespace

size_t SiteSet::file_size(uint64_t native_sites) {
  return sizeof(Header) + words_for(native_sites + kHashedSites) * sizeof(Word);
}

void SiteSet::create(const std::string& path, Site native_sites) {
  if (native_sites > std::numeric_limits<Site>::max() - kHashedSites) {
    throw std::out_of_range("too many sites for 32-bit numbers");
  }
  unlink(path.c_str());
  const File file(path, O_RDWR | O_CREAT | O_EXCL);
  const Header header{kMagic, native_sites, 0, 0, 0};
  file.require(write(file.descriptor(), &header, sizeof header) == sizeof header);
  file.require(ftruncate(file.descriptor(), static_cast<off_t>(file_size(native_sites))) == 0);
}

SiteSet::SiteSet(std::string path) : path_(std::move(path)) {
  const File file(path_, O_RDWR);
  Header header{};
  size_ = static_cast<size_t>(lseek(file.descriptor(), 0, SEEK_END));
  if (pread(file.descriptor(), &header, sizeof header, 0) != sizeof header ||
      header.magic != kMagic || size_ != file_size(header.native_sites)) {
    throw std::invalid_argument(path_ + " is not a site set");
  }
  void* memory = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor(), 0);
  file.require(memory != MAP_FAILED);
  header_ = static_cast<Header*>(memory);
  words_ = reinterpret_cast<Word*>(header_ + 1);
}

SiteSet::~SiteSet() { munmap(header_, size_); }

bool SiteSet::add(Site site) noexcept {
  if (!set_bit(words_, site)) return false;
  if (site < native_sites()) {
    ++header_->native_count;
  } else {
    ++(site - native_sites() < kPythonSites ? header_->python_count : header_->kernel_count);
  }
  return true;
}

Sites SiteSet::claim(std::span<const Site> sites) {
  check(sites);
  Sites fresh;
  for (const Site site : sites) {
    if (add(site)) fresh.push_back(site);
  }
  return fresh;
}

Sites SiteSet::sites() const {
  Sites all;
  const size_t words = words_for(capacity());
  for (size_t index = 0; index < words; ++index) {
    for_each_bit(words_[index], index, [&](Site site) { all.push_back(site); });
  }
  return all;
}

uint64_t SiteSet::count_below(Site end) const {
  end = std::min(end, capacity());
  uint64_t count = 0;
  for (size_t index = 0; index < words_for(end); ++index) {
    const uint64_t wanted = index < end / kWordBits ? ~uint64_t{0} : mask_of(end) - 1;
    count += static_cast<uint64_t>(std::popcount(words_[index] & wanted));
  }
  return count;
}

void SiteSet::check(std::span<const Site> sites) const {
  for (const Site site : sites) {
    if (site >= capacity()) throw std::out_of_range("there is no site " + std::to_string(site));
  }
}

}  // namespace neuri::coverage

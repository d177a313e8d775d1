// One-shot breakpoints in loaded code, after UnTracer (Nagy and Hicks, 2019).
//
// A set site has a trap in place of its first byte. The SIGTRAP handler puts the byte back, tells
// the listener and resumes at the site, so every later pass runs the original code.
#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace neuri::runtime {

// Traps cannot be used in this process. The message says why.
class Unavailable : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The sites of one loaded shared object. The arrays must last as long as the process.
struct Module {
  std::string path;
  std::span<const uint32_t> addresses;  // As linked, ascending.
  std::span<const uint8_t> bytes;       // The first byte of each site.
};

class Listener {
 public:
  // Called in a signal handler, on any thread, and perhaps twice if two threads race to a site.
  virtual void hit(uint32_t site) noexcept = 0;

 protected:
  ~Listener() = default;
};

// Sites are numbered from 0 through the modules in order.
class Traps {
 public:
  // Sets every site, after clearing those of an earlier call. Throws Unavailable with no site set.
  // The result is never freed, and nor may the listener be: static destructors still run into
  // traps while the process exits.
  static Traps& install(const std::vector<Module>& modules, Listener& listener);

  void set(uint32_t site) const;
  void clear(uint32_t site) const;
  void clear_all() const;

  // Takes SIGTRAP back if another handler has replaced ours, and says whether one had. That
  // handler then gets the signals that are not ours.
  static bool reclaim_signal();

  // Whether `address` is a site; if so, it is cleared and reported. For the signal handler.
  bool spring(uintptr_t address) const noexcept;

 private:
  struct Loaded : Module {
    uintptr_t base;
    uint32_t first_site;

    void write(size_t index, uint8_t byte) const;
  };

  explicit Traps(Listener& listener) : listener_(listener) {}
  const Loaded& module_of(uint32_t site) const;

  std::vector<Loaded> modules_;
  Listener& listener_;
};

}  // namespace neuri::runtime

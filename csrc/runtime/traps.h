// One-shot breakpoints in loaded code, after UnTracer (Nagy and Hicks, 2019).
//
// A set site has a trap in place of its first byte. The SIGTRAP handler puts the byte back, tells
// the listener and resumes at the site, so every later pass runs the original code.
//
// An edge is a conditional jump whose distance is changed to lead to a trap of its own, after
// HeXcite (Nagy et al., 2021). The handler puts the distance back and resumes at the true target.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace neuri::runtime {

// Traps cannot be used in this process. The message says why.
class Unavailable : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The sites of one shared object. The arrays must last as long as the process.
struct Module {
  std::string path;                     // See find_loaded.
  std::span<const uint32_t> addresses;  // As linked, ascending.
  std::span<const uint8_t> bytes;       // The first byte of each site.
  bool has_edges = false;               // Then each address is that of a jump's 32-bit distance.
};

class Listener {
 public:
  // Called in a signal handler, on any thread, and perhaps twice if two threads race to a site.
  virtual void hit(uint32_t site) noexcept = 0;
  // Whether a site of a module that has just been found should get its trap.
  virtual bool wants(uint32_t site) const = 0;

 protected:
  ~Listener() = default;
};

// Sites are numbered from 0 through the modules in order.
class Traps {
 public:
  // Clears the sites of an earlier call, and sets none until `adopt_loaded`.
  // The result is never freed, and nor may the listener be: static destructors still run into
  // traps while the process exits.
  static Traps& install(const std::vector<Module>& modules, Listener& listener);

  // Sets the sites of the modules that have been loaded since the last call. If that is impossible
  // for one, says why, once. It costs next to nothing while nothing has been loaded.
  std::optional<std::string> adopt_loaded();
  size_t adopted() const;

  // These ignore the sites of a module that is not adopted.
  void set(uint32_t site) const;
  void clear(uint32_t site) const;
  void clear_all() const;

  // Takes SIGTRAP back if another handler has replaced ours, and says whether one had. That
  // handler then gets the signals that are not ours.
  bool reclaim_signal() const;

  // Clears and reports the site that has its trap at `address`, and returns where to go on; 0 if
  // there is none. For the signal handler.
  uintptr_t spring(uintptr_t address) const noexcept;

 private:
  struct Placed : Module {
    Placed(const Module& module, uint32_t first) : Module(module), first_site(first) {}
    void prepare_edges();
    void write(size_t index, bool trapped) const;
    uintptr_t after_jump(size_t index) const { return base + addresses[index] + sizeof(int32_t); }

    uint32_t first_site;
    uintptr_t base = 0;
    uintptr_t landing = 0;           // One trap for each edge.
    std::vector<int32_t> distances;  // As the file has them.
    std::atomic<bool> open = false;  // A handler on another thread reads `base` only after this.
    bool refused = false;
  };

  explicit Traps(Listener& listener) : listener_(listener) {}
  const Placed& module_of(uint32_t site) const;

  std::deque<Placed> modules_;
  Listener& listener_;
  uint64_t loads_ = 0;
};

}  // namespace neuri::runtime

#include "runtime/traps.h"

#include <algorithm>
#include <cerrno>
#include <cstring>

#if defined(__linux__) && defined(__x86_64__)
#define NEURI_HAS_TRAPS 1
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/loaded.h"
#include "runtime/sigtrap.h"
#endif

namespace neuri::runtime {
namespace {

constexpr uint8_t kTrap = 0xCC;  // int3

std::atomic<const Traps*> current_traps;

#ifdef NEURI_HAS_TRAPS

bool take_signal() {
  return take_sigtrap([](uintptr_t at) noexcept { return current_traps.load()->spring(at); });
}

// Has the kernel copy the pages that hold sites in bulk, which spares two faults for each.
void copy_pages(uintptr_t base, std::span<const uint32_t> addresses, uintptr_t page) {
  constexpr int kPopulateWrite = 23;  // Before Linux 5.14 it fails, and the faults do the work.
  for (auto next = addresses.begin(); next != addresses.end();) {
    const uintptr_t start = *next / page * page;
    uintptr_t end = start;
    for (; next != addresses.end() && *next < end + page; ++next) {
      if (*next >= end) end += page;
    }
    madvise(reinterpret_cast<void*>(base + start), end - start, kPopulateWrite);
  }
}

// Makes the code of a module writable and returns where it is, if it is loaded.
std::optional<uintptr_t> open_code(const Module& module) {
  const std::optional<LoadedFile> file = find_loaded(module.path);
  if (!file) return std::nullopt;
  const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  size_t sites_in_code = 0;
  for (const auto& segment : file->segments) {
    if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X)) continue;
    const uintptr_t end = segment.p_vaddr + segment.p_memsz;
    const auto first = std::ranges::lower_bound(module.addresses, segment.p_vaddr);
    const auto last = std::ranges::lower_bound(module.addresses, end);
    if (first == last) continue;
    sites_in_code += static_cast<size_t>(last - first);
    const uintptr_t start = (file->base + *first) / page * page;
    if (mprotect(reinterpret_cast<void*>(start), file->base + last[-1] + 1 - start,
                 PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
      throw Unavailable("the code of " + module.path + " cannot be made writable (" +
                        std::strerror(errno) + ")");
    }
    copy_pages(file->base, {first, last}, page);
  }
  const auto byte_at = [&](uint32_t address) {
    return *reinterpret_cast<const uint8_t*>(file->base + address);
  };
  if (sites_in_code != module.addresses.size() ||
      !std::ranges::equal(module.addresses, module.bytes, {}, byte_at)) {
    throw Unavailable("the loaded code of " + module.path +
                      " differs from its map: it is another build, or a debugger is attached");
  }
  take_signal();
  guard_sigtrap(*file);
  return file->base;
}

// Code that is `size` traps, within a jump's reach of all that lies from `first` to `last`.
uintptr_t map_traps(size_t size, uintptr_t first, uintptr_t last) {
  constexpr uintptr_t kStep = 1 << 24, kReach = (uintptr_t(1) << 31) - kStep;
  for (uintptr_t at = (last - kReach) / kStep * kStep + kStep; at + size < first + kReach;
       at += kStep) {
    void* const wanted = reinterpret_cast<void*>(at);
    void* const made =
        mmap(wanted, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (made == wanted) return std::memset(made, kTrap, size), at;
    if (made != MAP_FAILED) munmap(made, size);
  }
  throw Unavailable("there is no room near the library for the traps of its edges");
}

#else

bool take_signal() { return false; }
uint64_t count_loads() { return 1; }
std::optional<uintptr_t> open_code(const Module&) { throw Unavailable("it needs Linux on x86-64"); }
uintptr_t map_traps(size_t, uintptr_t, uintptr_t) { return 0; }

#endif

}  // namespace

Traps& Traps::install(const std::vector<Module>& modules, Listener& listener) {
  if (const Traps* earlier = current_traps.load()) earlier->clear_all();
  auto* traps = new Traps(listener);
  uint32_t sites = 0;
  for (const Module& module : modules) {
    traps->modules_.emplace_back(module, sites);
    sites += static_cast<uint32_t>(module.addresses.size());
  }
  current_traps = traps;
  return *traps;
}

std::optional<std::string> Traps::adopt_loaded() {
  const uint64_t loads = count_loads();
  if (loads == loads_ || current_traps.load() != this) return std::nullopt;
  loads_ = loads;
  std::optional<std::string> problem;
  for (Placed& module : modules_) {
    if (module.open || module.refused) continue;
    try {
      const std::optional<uintptr_t> base = open_code(module);
      if (!base) continue;
      module.base = *base;
      if (module.has_edges) module.prepare_edges();
    } catch (const Unavailable& reason) {
      module.refused = true;
      problem = reason.what();
      continue;
    }
    module.open = true;
    for (uint32_t index = 0; index < module.addresses.size(); ++index) {
      if (listener_.wants(module.first_site + index)) module.write(index, true);
    }
  }
  return problem;
}

size_t Traps::adopted() const {
  return static_cast<size_t>(
      std::ranges::count_if(modules_, [](const Placed& module) { return module.open.load(); }));
}

void Traps::Placed::prepare_edges() {
  if (addresses.empty()) return;
  landing = map_traps(addresses.size(), after_jump(0), after_jump(addresses.size() - 1));
  for (uint32_t address : addresses)
    std::memcpy(&distances.emplace_back(), reinterpret_cast<void*>(base + address),
                sizeof(int32_t));
}

void Traps::Placed::write(size_t index, bool trapped) const {
  if (!open) return;
  void* const code = reinterpret_cast<void*>(base + addresses[index]);
  // A needless write would cost a forked process its own copy of the page.
  const auto store = [&](auto value) {
    if (std::memcmp(code, &value, sizeof value)) std::memcpy(code, &value, sizeof value);
  };
  if (has_edges) {
    store(trapped ? static_cast<int32_t>(landing + index - after_jump(index)) : distances[index]);
  } else {
    store(trapped ? kTrap : bytes[index]);
  }
}

const Traps::Placed& Traps::module_of(uint32_t site) const {
  return std::ranges::upper_bound(modules_, site, {}, &Placed::first_site)[-1];
}

void Traps::set(uint32_t site) const {
  // The handler knows only the current traps, so a stale one would be fatal.
  if (current_traps.load() != this) return;
  const Placed& module = module_of(site);
  module.write(site - module.first_site, true);
}

void Traps::clear(uint32_t site) const {
  const Placed& module = module_of(site);
  module.write(site - module.first_site, false);
}

void Traps::clear_all() const {
  for (const Placed& module : modules_) {
    for (size_t index = 0; index < module.bytes.size(); ++index) {
      module.write(index, false);
    }
  }
}

bool Traps::reclaim_signal() const { return adopted() && take_signal(); }

uintptr_t Traps::spring(uintptr_t address) const noexcept {
  for (const Placed& module : modules_) {
    if (!module.open) continue;
    if (module.has_edges) {
      const uintptr_t index = address - module.landing;
      if (index >= module.distances.size()) continue;
      module.write(index, false);
      listener_.hit(module.first_site + static_cast<uint32_t>(index));
      return module.after_jump(index) + static_cast<uintptr_t>(module.distances[index]);
    }
    const uintptr_t linked = address - module.base;
    const auto found = std::ranges::lower_bound(module.addresses, linked);
    if (found == module.addresses.end() || *found != linked) continue;
    const auto index = static_cast<uint32_t>(found - module.addresses.begin());
    module.write(index, false);
    listener_.hit(module.first_site + index);
    return address;
  }
  return 0;
}

}  // namespace neuri::runtime

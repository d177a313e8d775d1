#include "runtime/traps.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <memory>
#include <optional>

#if defined(__linux__) && defined(__x86_64__)
#define NEURI_HAS_TRAPS 1
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#endif

namespace neuri::runtime {
namespace {

constexpr uint8_t kTrap = 0xCC;  // int3

std::atomic<const Traps*> current_traps;

#ifdef NEURI_HAS_TRAPS

// Never freed, since a handler on another thread may be reading the one that is replaced.
std::atomic<const struct sigaction*> foreign_action;

void pass_on(int number, siginfo_t* info, void* context) {
  const struct sigaction& action = *foreign_action.load();
  const bool sent = info->si_code <= 0;  // The kernel lets only a signal that was sent be ignored.
  if (action.sa_handler == SIG_IGN && sent) return;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    signal(number, SIG_DFL);
    raise(number);
  } else if (action.sa_flags & SA_SIGINFO) {
    action.sa_sigaction(number, info, context);
  } else {
    action.sa_handler(number);
  }
}

void on_sigtrap(int number, siginfo_t* info, void* context) {
  greg_t& next = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
  // A signal from kill() may arrive just after a site that is one byte long.
  const bool from_trap = info->si_code == SI_KERNEL || info->si_code == TRAP_BRKPT;
  const Traps* traps = current_traps.load();
  if (from_trap && traps && traps->spring(static_cast<uintptr_t>(next) - 1)) {
    --next;
  } else {
    pass_on(number, info, context);
  }
}

bool take_signal() {
  struct sigaction present{};
  sigaction(SIGTRAP, nullptr, &present);
  if (present.sa_sigaction == on_sigtrap) return false;
  foreign_action = new struct sigaction(present);
  struct sigaction ours{};
  ours.sa_sigaction = on_sigtrap;
  // NODEFER, because a trap with SIGTRAP blocked kills the process, and another handler that
  // interrupts ours may run armed code.
  ours.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART | SA_ONSTACK;
  sigaction(SIGTRAP, &ours, nullptr);
  return true;
}

// Makes the code of a loaded module writable, and returns where the module is.
uintptr_t open_code(const Module& module) {
  struct Search {
    const std::string& path;
    std::optional<dl_phdr_info> found;
  } search{module.path, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        auto& wanted = *static_cast<Search*>(data);
        std::error_code missing;
        if (!std::filesystem::equivalent(info->dlpi_name, wanted.path, missing)) return 0;
        wanted.found = *info;
        return 1;
      },
      &search);
  if (!search.found) throw Unavailable(module.path + " is not loaded in this process");

  const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  const uintptr_t base = search.found->dlpi_addr;
  size_t sites_in_code = 0;
  for (const auto& segment : std::span(search.found->dlpi_phdr, search.found->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X)) continue;
    const uintptr_t end = segment.p_vaddr + segment.p_memsz;
    const auto first = std::ranges::lower_bound(module.addresses, segment.p_vaddr);
    const auto last = std::ranges::lower_bound(module.addresses, end);
    if (first == last) continue;
    sites_in_code += static_cast<size_t>(last - first);
    const uintptr_t start = (base + *first) / page * page;
    if (mprotect(reinterpret_cast<void*>(start), base + last[-1] + 1 - start,
                 PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
      throw Unavailable("the code of " + module.path + " cannot be made writable (" +
                        std::strerror(errno) + ")");
    }
  }
  const auto* code = reinterpret_cast<const uint8_t*>(base);
  const auto byte_at = [code](uint32_t address) { return code[address]; };
  if (sites_in_code != module.addresses.size() ||
      !std::ranges::equal(module.addresses, module.bytes, {}, byte_at)) {
    throw Unavailable("the loaded code of " + module.path +
                      " differs from its map: it is another build, or a debugger is attached");
  }
  return base;
}

#else

bool take_signal() { return false; }
uintptr_t open_code(const Module&) { throw Unavailable("it needs Linux on x86-64"); }

#endif

}  // namespace

Traps& Traps::install(const std::vector<Module>& modules, Listener& listener) {
  if (const Traps* earlier = current_traps.load()) earlier->clear_all();
  std::unique_ptr<Traps> traps(new Traps(listener));
  uint32_t sites = 0;
  for (const Module& module : modules) {
    traps->modules_.push_back({module, open_code(module), sites});
    sites += static_cast<uint32_t>(module.addresses.size());
  }
  current_traps = traps.get();
  take_signal();
  for (const Loaded& module : traps->modules_) {
    for (size_t index = 0; index < module.addresses.size(); ++index) module.write(index, kTrap);
  }
  return *traps.release();
}

void Traps::Loaded::write(size_t index, uint8_t byte) const {
  // A needless write would cost a forked process its own copy of the page.
  auto* code = reinterpret_cast<volatile uint8_t*>(base + addresses[index]);
  if (*code != byte) *code = byte;
}

const Traps::Loaded& Traps::module_of(uint32_t site) const {
  return std::ranges::upper_bound(modules_, site, {}, &Loaded::first_site)[-1];
}

void Traps::set(uint32_t site) const {
  // The handler knows only the current traps, so a stale one would be fatal.
  if (current_traps.load() != this) return;
  const Loaded& module = module_of(site);
  module.write(site - module.first_site, kTrap);
}

void Traps::clear(uint32_t site) const {
  const Loaded& module = module_of(site);
  module.write(site - module.first_site, module.bytes[site - module.first_site]);
}

void Traps::clear_all() const {
  for (const Loaded& module : modules_) {
    for (size_t index = 0; index < module.bytes.size(); ++index) {
      module.write(index, module.bytes[index]);
    }
  }
}

bool Traps::reclaim_signal() { return take_signal(); }

bool Traps::spring(uintptr_t address) const noexcept {
  for (const Loaded& module : modules_) {
    const uintptr_t linked = address - module.base;
    const auto found = std::ranges::lower_bound(module.addresses, linked);
    if (found == module.addresses.end() || *found != linked) continue;
    const auto index = static_cast<uint32_t>(found - module.addresses.begin());
    module.write(index, module.bytes[index]);
    listener_.hit(module.first_site + index);
    return true;
  }
  return false;
}

}  // namespace neuri::runtime

#if defined(__linux__) && defined(__x86_64__)
#include "runtime/sigtrap.h"

#include <signal.h>
#include <ucontext.h>

#include <array>
#include <atomic>

namespace neuri::runtime {
namespace {

using Action = struct sigaction;

std::atomic<Spring> current_spring;
std::atomic<const Action*> foreign_action;

// A signal handler may call this, and another may be reading the action that it replaces.
void set_foreign_action(const Action& action) {
  static std::array<Action, 16> slots;
  static std::atomic<size_t> used;
  foreign_action = &(slots[used++ % slots.size()] = action);
}

void pass_on(int number, siginfo_t* info, void* context) {
  const Action action = *foreign_action.load();
  const bool sent = info->si_code <= 0;  // The kernel lets only a signal that was sent be ignored.
  if (action.sa_handler == SIG_IGN && sent) return;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    signal(number, SIG_DFL);
    raise(number);
    return;
  }
  if (action.sa_flags & SA_RESETHAND) set_foreign_action({});
  if (action.sa_flags & SA_SIGINFO) {
    action.sa_sigaction(number, info, context);
  } else {
    action.sa_handler(number);
  }
}

void on_sigtrap(int number, siginfo_t* info, void* context) {
  greg_t& next = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
  // A signal from kill() may arrive just after a site that is one byte long.
  const bool from_trap = info->si_code == SI_KERNEL || info->si_code == TRAP_BRKPT;
  const uintptr_t resume = from_trap ? current_spring.load()(static_cast<uintptr_t>(next) - 1) : 0;
  if (resume) {
    next = static_cast<greg_t>(resume);
  } else {
    pass_on(number, info, context);
  }
}

int guarded_sigaction(int number, const Action* action, Action* earlier) {
  if (number == SIGTRAP) {
    const Action replaced = *foreign_action.load();
    if (action) set_foreign_action(*action);
    if (earlier) *earlier = replaced;
    return 0;
  }
  if (!action) return sigaction(number, nullptr, earlier);
  Action harmless = *action;
  sigdelset(&harmless.sa_mask, SIGTRAP);
  return sigaction(number, &harmless, earlier);
}

sighandler_t guarded_signal(int number, sighandler_t handler) {
  if (number != SIGTRAP) return signal(number, handler);
  Action action{}, earlier{};
  action.sa_handler = handler;
  guarded_sigaction(number, &action, &earlier);
  return earlier.sa_handler;
}

template <auto SetMask>
int guarded_mask(int how, const sigset_t* signals, sigset_t* earlier) {
  if (!signals || how == SIG_UNBLOCK) return SetMask(how, signals, earlier);
  sigset_t harmless = *signals;
  sigdelset(&harmless, SIGTRAP);
  return SetMask(how, &harmless, earlier);
}

}  // namespace

bool take_sigtrap(Spring spring) {
  current_spring = spring;
  Action present{};
  sigaction(SIGTRAP, nullptr, &present);
  if (present.sa_sigaction == on_sigtrap) return false;
  set_foreign_action(present);
  Action ours{};
  ours.sa_sigaction = on_sigtrap;
  // NODEFER, because a trap with SIGTRAP blocked kills the process, and another handler that
  // interrupts ours may run armed code.
  ours.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART | SA_ONSTACK;
  sigaction(SIGTRAP, &ours, nullptr);
  return true;
}

void guard_sigtrap(const LoadedFile& file) {
  redirect_import(file, "sigaction", reinterpret_cast<void*>(guarded_sigaction));
  redirect_import(file, "signal", reinterpret_cast<void*>(guarded_signal));
  redirect_import(file, "sigprocmask", reinterpret_cast<void*>(guarded_mask<sigprocmask>));
  redirect_import(file, "pthread_sigmask", reinterpret_cast<void*>(guarded_mask<pthread_sigmask>));
}

}  // namespace neuri::runtime
#endif

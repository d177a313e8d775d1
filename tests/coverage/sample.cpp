// A library whose branches are known. Labels that start with `site_` mark where sites must be.
#include <signal.h>

#include <atomic>
#include <stdexcept>
#include <thread>
#include <vector>

#define FUNCTION(name, body)                                                               \
  ".type " name ",@function\n" name ":\n.cfi_startproc\n" body ".cfi_endproc\n.size " name \
  ",.-" name "\n"

// clang-format off
asm(".text\n"
    "site_sign:\n"
    FUNCTION("_Z4signi",
        "  test %edi,%edi\n  js site_negative\n"
        "site_not_negative:\n  jz site_zero\n"
        "site_positive:\n  mov $1,%eax\n  ret\n"
        "site_zero:\n  xor %eax,%eax\n  ret\n")
    // Entered in its middle, as a compiler's cold parts are.
    FUNCTION("_Z4signi.cold",
        "  ud2\n"
        "site_negative:\n  mov $-1,%eax\n  ret\n")
    "site_pick:\n"
    FUNCTION("_Z4picki",
        "  lea table(%rip),%rdx\n  cmp $2,%edi\n  ja site_default\n"
        "site_dispatch:\n  mov %edi,%edi\n  movslq (%rdx,%rdi,4),%rax\n  add %rdx,%rax\n  jmp *%rax\n"
        "site_case0:\n  mov $10,%eax\n  ret\n"
        "site_case1:\n  mov $11,%eax\n  ret\n"
        "site_default:\n  mov $-1,%eax\n  ret\n")
    FUNCTION("_Z4picki.cold",
        "  ud2\n"
        "site_case2:\n  mov $12,%eax\n  ret\n")
    // Jumps over a prefix, into the middle of an instruction, where a trap would change it.
    "site_overlap:\n"
    FUNCTION("_Z7overlapi",
        "  mov %edi,-4(%rsp)\n  test %edi,%edi\n  jz 1f\n"
        "site_locked:\n  lock\n1: incl -4(%rsp)\n  mov -4(%rsp),%eax\n  ret\n")
    // Keeps data among its code. The data starts like a jump, and then does not decode.
    FUNCTION("_Z8embeddedi",
        "  mov 1f(%rip),%eax\n  ret\n1: .byte 0x74,0x00,0x90,0x06\n")
    "labels_end:\n"
    ".section .rodata\n.balign 4\n"
    "table: .long site_case0-table, site_case1-table, site_case2-table, 0\n"
    ".text\n");
// clang-format on

#define LOCAL [[gnu::noinline, gnu::visibility("hidden")]]

LOCAL int sign(int);
LOCAL int pick(int);
LOCAL int overlap(int);
LOCAL int embedded(int);

static volatile int sink;

namespace dnnl::impl {
LOCAL int vendored(int x) { return sink + x; }
}  // namespace dnnl::impl

namespace llvm {
LOCAL int embedded(int x) { return sink - x; }
}  // namespace llvm

namespace sample {

LOCAL int compiled_switch(int x) {
  switch (x) {
    case 0:
      return sink + 1;
    case 1:
      return sink * 3 + 2;
    case 2:
      return sink ^ 3;
    case 3:
      return sink | 4;
    case 4:
      return 5 - sink;
    case 5:
      return (sink << 2) + 6;
    default:
      return 0;
  }
}

LOCAL int checked(int x) {
  if (x < 0) throw std::invalid_argument("negative");
  return x;
}

LOCAL int catching(int x) {
  try {
    const std::vector<int> unwound(static_cast<size_t>(sink) + 1);
    return checked(x) + unwound[0];
  } catch (const std::invalid_argument&) {
    return sign(x);
  }
}

LOCAL int racing(int count) {
  std::atomic<int> ready = 0, total = 0;
  std::vector<std::thread> threads;
  for (int index = 0; index < count; ++index) {
    threads.emplace_back([&] {
      for (++ready; ready < count;) std::this_thread::yield();
      for (int x = 0; x < 4; ++x) total += pick(x);
    });
  }
  for (std::thread& thread : threads) thread.join();
  return total;
}

LOCAL int breakpoint(int x) {
  asm volatile("test %0,%0\n jz 1f\n int3\n1:" : : "r"(x) : "cc");
  return x;
}

// What LLVM and thread pools do.
LOCAL int claim_signals(int x) {
  struct sigaction action{};
  action.sa_handler = [](int) { sink = 100; };
  sigfillset(&action.sa_mask);
  sigaction(SIGTRAP, &action, nullptr);
  pthread_sigmask(SIG_BLOCK, &action.sa_mask, nullptr);
  return sign(x) + breakpoint(1) + sink;
}

}  // namespace sample

extern "C" {
int call_sign(int x) { return sign(x); }
int call_pick(int x) { return pick(x); }
int call_overlap(int x) { return overlap(x); }
int call_embedded(int x) { return embedded(x); }
int call_vendored(int x) { return dnnl::impl::vendored(x); }
int call_switch(int x) { return sample::compiled_switch(x); }
int call_catching(int x) { return sample::catching(x); }
int call_racing(int x) { return sample::racing(x); }
int call_claim_signals(int x) { return sample::claim_signals(x); }
int call_llvm(int x) { return llvm::embedded(x); }
int call_breakpoint(int x) { return sample::breakpoint(x); }
}

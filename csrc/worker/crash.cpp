// The handler runs after the library has done its worst, so it uses no heap, no stdio and none of
// the loader's tables (which live on the heap): only static buffers and system calls.
#include "worker/crash.h"

#include <cxxabi.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <system_error>

namespace neuri::worker {
namespace {

// Enough to get from a kernel through a dispatcher's layers back to the interpreter.
constexpr int kMaxFrames = 96;
// Holds the unwinder, Python's own handler and nested signal frames, each 11 kB with AMX state.
constexpr size_t kStackBytes = 256 << 10;
// The unwinder may wait for a lock that the dying code holds. SIGALRM then ends the process.
constexpr unsigned kReportSeconds = 10;
constexpr int kFatalSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

int report_fd = -1;
pid_t owner = 0;
struct sigaction previous[NSIG];
alignas(64) char alternate_stack[kStackBytes];

std::atomic<long> reporting_thread{0};
sigjmp_buf unwinding_failed;
volatile sig_atomic_t unwinding = 0;
uintptr_t frames[kMaxFrames];
volatile int frame_count = 0;

void Write(std::string_view text) {
  [[maybe_unused]] ssize_t written = write(report_fd, text.data(), text.size());
}

void WriteHex(uintptr_t value) {
  char digits[2 * sizeof value];
  size_t start = sizeof digits;
  do {
    digits[--start] = "0123456789abcdef"[value % 16];
    value /= 16;
  } while (value != 0);
  Write({digits + start, sizeof digits - start});
}

_Unwind_Reason_Code CollectFrame(_Unwind_Context* context, void*) {
  int interrupted = 0;
  const uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
  if (frame_count == 0 && !interrupted) return _URC_NO_REASON;  // The handler's own frames.
  // A return address may lie past the end of a function whose last call never returns.
  frames[frame_count] = interrupted ? address : address - 1;
  frame_count = frame_count + 1;
  return frame_count < kMaxFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

std::string_view TakeField(std::string_view& line, char separator) {
  const std::string_view field = line.substr(0, line.find(separator));
  line.remove_prefix(field.size());
  while (!line.empty() && line.front() == separator) line.remove_prefix(1);
  return field;
}

uintptr_t ParseHex(std::string_view digits) {
  uintptr_t value = 0;
  for (char digit : digits) value = value * 16 + (digit <= '9' ? digit - '0' : digit - 'a' + 10);
  return value;
}

// `line` is a line of /proc/self/maps: start-end permissions offset device inode path.
void WriteFramesInMapping(std::string_view line) {
  const uintptr_t start = ParseHex(TakeField(line, '-'));
  const uintptr_t end = ParseHex(TakeField(line, ' '));
  TakeField(line, ' ');
  const uintptr_t offset = ParseHex(TakeField(line, ' '));
  TakeField(line, ' ');
  TakeField(line, ' ');
  for (int depth = 0; depth < frame_count; ++depth) {
    if (frames[depth] < start || frames[depth] >= end) continue;
    Write("frame ");
    WriteHex(depth);
    Write(" ");
    WriteHex(frames[depth] - start + offset);
    Write(" ");
    Write(line);
    Write("\n");
  }
}

void WriteFrames() {
  static char chunk[4096];
  static char line[8192];  // PATH_MAX and the columns before the path.
  const int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (maps < 0) return;
  size_t length = 0;
  for (ssize_t count; (count = read(maps, chunk, sizeof chunk)) > 0;) {
    for (char letter : std::string_view(chunk, count)) {
      if (letter == '\n') {
        WriteFramesInMapping({line, length});
        length = 0;
      } else if (length < sizeof line) {
        line[length++] = letter;
      }
    }
  }
  close(maps);
}

void Report(int number) {
  signal(SIGALRM, SIG_DFL);
  alarm(kReportSeconds);
  Write("signal ");
  WriteHex(number);
  Write("\n");
  // A smashed stack makes the unwinder fault; the frames found until then are kept.
  if (sigsetjmp(unwinding_failed, 1) == 0) {
    unwinding = 1;
    _Unwind_Backtrace(CollectFrame, nullptr);
  }
  unwinding = 0;
  WriteFrames();
}

void OnSignal(int number) {
  if (getpid() == owner) {
    const long thread = syscall(SYS_gettid);
    long first = 0;
    if (reporting_thread.compare_exchange_strong(first, thread)) {
      Report(number);
    } else if (first != thread) {
      for (;;) pause();  // The first thread is about to end the process.
    } else if (unwinding) {
      siglongjmp(unwinding_failed, 1);
    }
  }
  sigaction(number, &previous[number], nullptr);
  raise(number);
}

void Check(int result, const char* call) {
  if (result != 0) throw std::system_error(errno, std::generic_category(), call);
}

}  // namespace

void InstallCrashHandler(int fd, int request_signal) {
  report_fd = fd;
  owner = getpid();
  // The unwinder sets itself up on first use, which must not happen in the handler.
  _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_END_OF_STACK; }, nullptr);

  stack_t stack{};
  stack.ss_sp = alternate_stack;
  stack.ss_size = sizeof alternate_stack;
  Check(sigaltstack(&stack, nullptr), "sigaltstack");

  struct sigaction action{};
  action.sa_handler = OnSignal;
  action.sa_flags = SA_ONSTACK | SA_NODEFER;
  sigemptyset(&action.sa_mask);
  Check(sigaction(request_signal, &action, &previous[request_signal]), "sigaction");
  sigaddset(&action.sa_mask, request_signal);  // A late request must not cut a crash report short.
  for (int number : kFatalSignals)
    Check(sigaction(number, &action, &previous[number]), "sigaction");
}

std::string Demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;  // Else a C function `f` would read as `float`.
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : symbol;
}

}  // namespace neuri::worker

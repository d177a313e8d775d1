// Ways to die, each under a name that a stack should show.
#include <signal.h>

#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

namespace planted {

volatile int zero = 0;
volatile int traps = 0;

static void Store(int* address) { *address = 1; }
int Recurse(int depth) { return zero ? 0 : Recurse(depth + 1) + 1; }
void Spin() {
  while (!zero) {
  }
}

}  // namespace planted

extern "C" {

void null_store() { planted::Store(nullptr); }
void store_in_thread() { std::thread(null_store).join(); }
void overflow_stack() { planted::Recurse(0); }
void spin() { planted::Spin(); }
void huge_vector() { std::vector<char> huge(size_t{1} << 40); }

void corrupt_heap() {
  // The second thread makes malloc take its lock, which it still holds when it aborts.
  std::thread([] {}).join();
  char* block = static_cast<char*>(malloc(5000));
  memset(block - 16 + planted::zero, 0x41, 16);
  free(block);
}

void smash_stack() {
  void** frame = static_cast<void**>(__builtin_frame_address(0));
  frame[0] = frame[1] = reinterpret_cast<void*>(0x41414141);
  planted::Store(nullptr);
}

void count_traps() {
  signal(SIGTRAP, [](int) { planted::traps = planted::traps + 1; });
}

int trap() {
  raise(SIGTRAP);
  return planted::traps;
}
}

// Our hold on SIGTRAP. Signals that are not from our traps go to whoever else wanted them.
#pragma once

#include <cstdint>

#include "runtime/loaded.h"

namespace neuri::runtime {

// Where to go on after the trap at this address, or 0 if it is not ours. Called in a signal
// handler.
using Spring = uintptr_t (*)(uintptr_t address) noexcept;

// Installs the handler, and says whether another was in its place.
bool take_sigtrap(Spring spring);

// Keeps the file from replacing the handler, as LLVM does to print a stack on any fatal signal,
// and from blocking the signal, as thread pools do. Either would make the next trap fatal.
void guard_sigtrap(const LoadedFile& file);

}  // namespace neuri::runtime

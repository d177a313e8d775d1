// Our hold on SIGTRAP. Signals that are not from our traps go to whoever else wanted them.
#pragma once

#include <cstdint>

#include "runtime/loaded.h"

namespace neuri::runtime {

// Whether the trap at this address is ours, and has been removed. Called in a signal handler.
using Spring = bool (*)(uintptr_t address) noexcept;

// Installs the handler, and says whether another was in its place.
bool take_sigtrap(Spring spring);

// Keeps the file from replacing the handler, as LLVM does to print a stack on any fatal signal,
// and from blocking the signal, as thread pools do. Either would make the next trap fatal.
void guard_sigtrap(const LoadedFile& file);

}  // namespace neuri::runtime

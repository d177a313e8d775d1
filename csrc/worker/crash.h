// Records where a dying process was.
#pragma once

#include <string>

namespace neuri::worker {

// On SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT or `request_signal`, writes a report to `fd` and
// passes the signal on to the handler that was there before. The report is a line `signal N`, then
// a line `frame DEPTH FILE_OFFSET PATH` for each frame in mapped code, with numbers in hexadecimal.
// SIGTRAP is neither handled nor blocked, because coverage breakpoints may fire at any time.
void InstallCrashHandler(int fd, int request_signal);

// The C++ spelling of a symbol, or the symbol itself if it is not mangled.
std::string Demangle(const std::string& symbol);

}  // namespace neuri::worker

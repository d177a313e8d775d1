// Shared objects as the dynamic loader has placed them in this process.
#pragma once

#include <link.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace neuri::runtime {

struct LoadedFile {
  uintptr_t base;
  std::span<const ElfW(Phdr)> segments;
};

// Grows whenever the process loads a shared object. Asking costs a few nanoseconds.
uint64_t count_loads();

// Finds the file, and keeps it loaded for good. A relative path stands for any path that ends so.
std::optional<LoadedFile> find_loaded(const std::string& path);

// Sends the file's calls of an imported function to `replacement`.
void redirect_import(const LoadedFile& file, std::string_view name, void* replacement);

}  // namespace neuri::runtime

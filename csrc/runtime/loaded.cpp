#if defined(__linux__) && defined(__x86_64__)
#include "runtime/loaded.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <vector>

namespace neuri::runtime {
namespace {

namespace fs = std::filesystem;

bool is_file(const fs::path& loaded, const fs::path& wanted) {
  std::error_code missing;
  if (wanted.is_absolute()) return fs::equivalent(loaded, wanted, missing);
  const std::string ending = "/" + wanted.string();
  return loaded.filename() == wanted.filename() &&
         (loaded.lexically_normal().string().ends_with(ending) ||
          fs::canonical(loaded, missing).string().ends_with(ending));
}

const ElfW(Phdr) * segment_of_type(const LoadedFile& file, uint32_t type) {
  for (const auto& segment : file.segments) {
    if (segment.p_type == type) return &segment;
  }
  return nullptr;
}

uintptr_t dynamic_value(const LoadedFile& file, int64_t tag) {
  const auto* segment = segment_of_type(file, PT_DYNAMIC);
  if (!segment) return 0;
  const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(file.base + segment->p_vaddr);
  while (entry->d_tag != tag && entry->d_tag != DT_NULL) ++entry;
  return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

template <typename T>
const T* dynamic_table(const LoadedFile& file, int64_t tag) {
  // glibc has added the base to these addresses, and musl has not.
  const uintptr_t address = dynamic_value(file, tag);
  return reinterpret_cast<const T*>(address < file.base ? file.base + address : address);
}

void overwrite(const LoadedFile& file, uintptr_t linked, void* value) {
  const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  const auto* sealed = segment_of_type(file, PT_GNU_RELRO);
  const bool read_only = sealed && linked >= sealed->p_vaddr &&
                         linked < (sealed->p_vaddr + sealed->p_memsz) / page * page;
  void* start = reinterpret_cast<void*>((file.base + linked) / page * page);
  if (read_only && mprotect(start, page, PROT_READ | PROT_WRITE) != 0) return;
  *reinterpret_cast<void**>(file.base + linked) = value;
  if (read_only) mprotect(start, page, PROT_READ);
}

}  // namespace

uint64_t count_loads() {
  uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        *static_cast<uint64_t*>(data) = info->dlpi_adds;
        return 1;
      },
      &loads);
  return loads;
}

std::optional<LoadedFile> find_loaded(const std::string& path) {
  std::vector<std::pair<std::string, LoadedFile>> files;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        static_cast<decltype(files)*>(data)->push_back(
            {info->dlpi_name, {info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}}});
        return 0;
      },
      &files);
  for (const auto& [name, file] : files) {
    // This also waits for a thread that is still loading it.
    if (is_file(name, path) && dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD)) return file;
  }
  return std::nullopt;
}

void redirect_import(const LoadedFile& file, std::string_view name, void* replacement) {
  const auto* symbols = dynamic_table<ElfW(Sym)>(file, DT_SYMTAB);
  const auto* names = dynamic_table<char>(file, DT_STRTAB);
  const auto redirect = [&](int64_t table, int64_t size, size_t skipped) {
    const size_t count = dynamic_value(file, size) / sizeof(ElfW(Rela));
    const std::span relocations(dynamic_table<ElfW(Rela)>(file, table), count);
    for (const auto& relocation : relocations.subspan(skipped)) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
      const auto& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      if (symbol.st_shndx == SHN_UNDEF && names + symbol.st_name == name) {
        overwrite(file, relocation.r_offset, replacement);
      }
    }
  };
  redirect(DT_JMPREL, DT_PLTRELSZ, 0);
  redirect(DT_RELA, DT_RELASZ, dynamic_value(file, DT_RELACOUNT));
}

}  // namespace neuri::runtime
#endif

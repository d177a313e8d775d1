#include "ir/read_graphs.h"

#include <fcntl.h>
#include <unistd.h>

#include <thread>

namespace neuri {
namespace {

// More than a small machine has cores, since a disk serves several small reads as fast as one.
constexpr size_t kThreads = 4;
constexpr size_t kBufferBytes = 1 << 16;

std::shared_ptr<Graph> read_graph(const std::string& path, std::string& buffer) {
  const int file = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return nullptr;
  const ssize_t size = read(file, buffer.data(), buffer.size());
  close(file);
  if (size <= 0 || size_t(size) == buffer.size()) return nullptr;
  try {
    return std::make_shared<Graph>(parse_graph({buffer.data(), size_t(size)}, path));
  } catch (const std::exception&) {
    return nullptr;  // The caller reads it again, and reports why.
  }
}

}  // namespace

std::vector<std::shared_ptr<Graph>> read_graphs(const std::vector<std::string>& paths) {
  std::vector<std::shared_ptr<Graph>> graphs(paths.size());
  std::vector<std::thread> threads;
  for (size_t first = 0; first < std::min(kThreads, paths.size()); ++first) {
    threads.emplace_back([&, first] {
      std::string buffer(kBufferBytes, '\0');
      for (size_t i = first; i < paths.size(); i += kThreads)
        graphs[i] = read_graph(paths[i], buffer);
    });
  }
  for (std::thread& thread : threads) thread.join();
  return graphs;
}

}  // namespace neuri

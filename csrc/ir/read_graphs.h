#pragma once

#include "ir/graph.h"

namespace neuri {

// Reads and parses on several threads. A file that is large, unreadable or malformed gives null.
std::vector<std::shared_ptr<Graph>> read_graphs(const std::vector<std::string>& paths);

}  // namespace neuri

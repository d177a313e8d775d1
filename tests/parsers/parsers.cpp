// A libFuzzer target for both parsers. `make fuzz-parsers` builds and runs it.
#include <cstdio>
#include <cstdlib>

#include "generate/instance.h"

namespace neuri {
namespace {

// What was accepted must print as text that means the same.
void require_round_trip(const Graph& graph) {
  const std::string text = print_graph(graph);
  try {
    const Graph again = parse_graph(text, "printed");
    if (again.digest() == graph.digest() && print_graph(again) == text) return;
  } catch (const FormatError& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  std::fprintf(stderr, "This graph does not survive printing:\n%s", text.c_str());
  std::abort();
}

void try_graph(std::string_view text) {
  const Graph graph = parse_graph(text, "input");
  graph.elements();
  require_round_trip(graph);
}

// Solving evaluates the expressions that were parsed.
void try_rules(std::string_view text) {
  Rules rules(Atom("torch"));
  rules.add(std::string(text), "input");
  Random random(1);
  rules.draw_rule(random);
  for (size_t index = 0; index < rules.size(); ++index) {
    const auto graph = instantiate(rules[index], rules.library(), {}, index % 2, random);
    if (graph) require_round_trip(*graph);
  }
}

}  // namespace
}  // namespace neuri

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  try {
    text.starts_with("neuri-rules") ? neuri::try_rules(text) : neuri::try_graph(text);
  } catch (const neuri::FormatError&) {
    // The one error that a malformed file may cause.
  }
  return 0;
}

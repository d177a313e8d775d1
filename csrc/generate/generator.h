// NeuRI's hybrid generation: a graph grows one concrete operator at a time, from family rules,
// inferred rules and records.
#pragma once

#include "mutate/choices.h"

namespace neuri {

// One call of a graph whose operators and wiring are given, and whose arguments are not.
struct Sketched {
  std::vector<Atom> apis;  // Any of these.
  // 0 is the graph's input, and n the result of its nth call. Any other becomes a constant.
  std::vector<ValueId> operands;
};

class Generator {
 public:
  Generator(const Rules& rules, uint64_t seed, Idioms idioms)
      : rules_(rules), idioms_(std::move(idioms)), random_(seed) {}

  // Throws FormatError if the rules are too few to make a graph of that size.
  Graph generate(size_t nodes);
  // One try at a graph with these calls, on an input of this type.
  std::optional<Graph> follow(const std::vector<Sketched>& calls, const TensorType& input);

 private:
  bool begin(Editor& editor);
  bool grow_forward(Editor& editor);
  bool grow_by_record(Editor& editor);
  bool grow_backward(Editor& editor);

  const Rules& rules_;
  Idioms idioms_;
  Random random_;
};

}  // namespace neuri

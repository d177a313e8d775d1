// NeuRI's hybrid generation: a graph grows one concrete operator at a time, from family rules,
// inferred rules and records.
#pragma once

#include "mutate/editor.h"

namespace neuri {

class Generator {
 public:
  Generator(const Rules& rules, uint64_t seed) : rules_(rules), random_(seed) {}

  // Throws FormatError if the rules are too few to make a graph of that size.
  Graph generate(size_t nodes);

 private:
  bool begin(Editor& editor);
  bool grow_forward(Editor& editor);
  bool grow_by_record(Editor& editor);
  bool grow_backward(Editor& editor);
  void add_backward_pass(Draft& draft);

  const Rules& rules_;
  Random random_;
};

}  // namespace neuri

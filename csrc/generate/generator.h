// NeuRI's hybrid generation: a graph grows one concrete operator at a time, from family rules,
// inferred rules and records.
#pragma once

#include "mutate/choices.h"

namespace neuri {

class Generator {
 public:
  Generator(const Rules& rules, uint64_t seed, Idioms idioms)
      : rules_(rules), idioms_(std::move(idioms)), random_(seed) {}

  // Throws FormatError if the rules are too few to make a graph of that size.
  Graph generate(size_t nodes);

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

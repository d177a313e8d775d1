#pragma once

#include <vector>

#include "ir/call.h"

namespace neuri {

// Which of a library's APIs do the jobs that mutators need. The solver finds their arguments, so
// names are enough. A mutator whose job no API does declines.
struct Idioms {
  std::vector<Atom> cast, reshape, resize, copy, multiply, view, write, constant;
  Atom out_keyword;
  std::vector<Atom> project, merge, pool;
  std::vector<Atom> losses, optimizers;
  std::vector<Atom> layouts;
  // Each with its variants. Those of `control` leave every call of a graph as valid as it was.
  std::vector<std::vector<CallPtr>> modes, control;

  // A library without views has no strides either.
  bool has_strides() const { return !view.empty(); }
};

}  // namespace neuri

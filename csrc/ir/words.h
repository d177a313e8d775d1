// The recipes, steps and keywords that the graph format defines.
#pragma once

#include "ir/atom.h"

namespace neuri::words {

inline const Atom normal{"normal"}, uniform{"uniform"}, integers{"integers"}, distinct{"distinct"},
    coordinates{"coordinates"}, sorted{"sorted"}, probabilities{"probabilities"},
    positive_definite{"positive_definite"}, special{"special"}, full{"full"}, literal{"literal"},
    file{"file"}, seed{"seed"};

// The recipes that draw whole numbers between two bounds.
inline bool is_range(Atom name) {
  return name == integers || name == distinct || name == coordinates;
}

inline const Atom forward{"forward"}, backward{"backward"}, train{"train"}, shapes{"shapes"},
    steps{"steps"}, rate{"rate"}, loss{"loss"}, optimizer{"optimizer"};

// Of format 2: the layout of a Python number, and the keywords that any step may have.
inline const Atom scalar{"scalar"}, changes{"changes"};
inline const Atom step_options[] = {
    Atom("change"), Atom("seed"),  Atom("values"), Atom("training"), Atom("grad_mode"),
    Atom("before"), Atom("write"), Atom("feed"),   Atom("hook"),     Atom("autocast")};

}  // namespace neuri::words

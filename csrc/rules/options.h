// Keywords that any call of an API may have, whatever its rule: an activation, an initialiser.
// Rules leave them out, or there would be one for each combination.
#pragma once

#include "ir/call.h"

namespace neuri {

struct Option {
  Atom key;
  std::vector<Tokens> values;  // Each is one argument, with the key.
};

using Options = std::vector<Option>;

// Reads the call of an `options` statement, whose every argument is `key=[values]`.
Options options_of(const Call& statement);

struct SplitCall {
  CallPtr bare;
  CallPtr chosen;  // The options as a call of the same name; null if there are none.
};

// Options are among a call's first arguments, which for a layer are its constructor's.
SplitCall split_options(const CallPtr& call, const Options& options);
// `chosen` may be null, or left over from another API, and then adds nothing.
CallPtr with_options(const CallPtr& bare, const CallPtr& chosen);
// `chosen` with the argument in place of any that has its key.
CallPtr choose_option(Atom api, const CallPtr& chosen, const Tokens& argument);

}  // namespace neuri

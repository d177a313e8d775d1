#pragma once

#include "mutate/mutation.h"

namespace neuri {

struct MutatorKind {
  std::string_view name;
  bool (*apply)(Mutation&);
  // COMET's act on 1 to 10 places; one place is enough for a change that is global, or a probe.
  int most_places;
  // Whether a mutant is kept although a rule refuses it.
  bool is_probe = false;
};

std::span<const MutatorKind> mutator_kinds();

struct Mutant {
  Graph graph;
  // Whether rules accept everything that differs from the parent. If not, the mutant is a probe.
  bool checked;
};

class Mutator {
 public:
  Mutator(const Rules& rules, Idioms idioms, const Diversity& diversity, uint64_t seed)
      : rules_(rules), idioms_(std::move(idioms)), diversity_(diversity), random_(seed) {}

  // The parent is taken to be valid. Empty if the mutator declines, or changes nothing.
  // Given `places`, it acts on so many as COMET does, and restores the shapes after each.
  std::optional<Mutant> mutate(const std::shared_ptr<const Graph>& parent, const MutatorKind& kind,
                               const Graph& donor, int places = 0);

 private:
  std::optional<Mutant> attempt(const MutatorKind& kind, const Graph& donor, int places);
  bool change_few(const MutatorKind& kind, Mutation& mutation);
  bool change_many(const MutatorKind& kind, Mutation& mutation, int places);

  const Rules& rules_;
  Idioms idioms_;
  const Diversity& diversity_;
  Random random_;
  // A parent gets several mutants in a row, and is matched against the rules once.
  std::shared_ptr<const Graph> parent_;
  uint64_t parent_digest_ = 0;
  Draft prepared_{Atom()}, draft_{Atom()};
};

}  // namespace neuri

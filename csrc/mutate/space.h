// All that COMET's three measures can count for one library, with a number for each item.
#pragma once

#include "rules/rules.h"

namespace neuri {

// COMET counts at most five shapes of a layer, and five values of a numeric parameter.
constexpr uint32_t kGroupSize = 5;

enum Measure { kInputs, kParameters, kSequences, kMeasures };

// An argument of a call, as the measures tell them apart.
struct Setting {
  uint64_t parameter;  // Its keyword, or else its place.
  uint64_t value;      // Lists and tuples are alike, and so are 1 and 1.0.
  bool numeric;
  bool symbolic;
};

Setting setting_of(std::span<const Token> argument, uint64_t place = 0);

// Visits each argument that holds no tensor.
template <typename Visit>
void visit_settings(const Call& call, Visit visit) {
  const Tokens& tokens = call.tokens();
  for (size_t start = 0; start < tokens.size();) {
    const bool is_first = start == 0;
    for (int64_t place = 0, count = tokens[start++].number; place < count; ++place) {
      const auto argument = std::span(tokens).subspan(start, end_of(tokens, start) - start);
      start += argument.size();
      if (!std::ranges::count(argument, Kind::Tensor, &Token::kind))
        visit(setting_of(argument, place * 2 + is_first), argument);
    }
  }
}

class Space {
 public:
  // Any few distinct values cover a group: shapes, or numbers.
  struct Group {
    uint32_t size = 0, index = 0, cell = 0;
  };

  struct Parameter {
    uint64_t name;
    std::vector<uint64_t> values = {};  // Their cells are consecutive.
    Group numbers = {};
    std::optional<Setting> fallback = {};  // What a call that leaves it out covers.
    uint32_t first_cell = 0;
  };

  struct Layer {
    Atom api;
    uint32_t input_ranks = 0, output_ranks = 0, dtypes = 0;  // A bit for each.
    bool merge = false;
    std::vector<Parameter> parameters = {};

    uint32_t index = 0, first_cell = 0;
    Group shapes = {};
    // Rules with symbols, by the rank of a first tensor that may have any values.
    std::array<RuleList, Shape::kMaxRank + 1> takers = {};

    const Parameter* parameter(uint64_t name) const;
    uint32_t rank_cell(size_t rank) const { return first_cell + rank; }
    uint32_t dtype_cell(DType dtype) const {
      return first_cell + Shape::kMaxRank + 1 + unsigned(dtype);
    }
  };

  // The space that the rules and records span, those set aside included.
  explicit Space(const Rules& rules);
  Space(const Rules& rules, std::vector<Layer> stated);
  Space(const Space&) = delete;

  const std::vector<Layer>& layers() const { return layers_; }
  const Layer* find(Atom api) const {
    return api && api.id() < by_atom_.size() ? by_atom_[api.id()] : nullptr;
  }
  // The layers other than merges that have a taker of this rank.
  const std::vector<const Layer*>& taking(size_t rank) const { return taking_[rank]; }
  // Those of them with a taker that `is_trainable`.
  const std::vector<const Layer*>& training(size_t rank) const { return training_[rank]; }

  static bool can_follow(const Layer& producer, const Layer& consumer) {
    return producer.output_ranks & consumer.input_ranks && !producer.merge && !consumer.merge;
  }
  size_t pair_cell(const Layer& producer, const Layer& consumer) const {
    return first_pair_ + size_t(producer.index) * layers_.size() + consumer.index;
  }
  size_t cell_count() const { return first_pair_ + layers_.size() * layers_.size(); }
  size_t group_count() const { return group_count_; }
  uint32_t dtypes() const { return dtypes_; }
  uint64_t possible(Measure measure) const { return possible_[measure]; }
  // Spaces with equal digests number their items alike.
  uint64_t digest() const { return digest_; }

 private:
  void number(Layer& layer);
  void number(Group& group);
  void index_takers(Layer& layer, const RuleList& rules);

  std::vector<Layer> layers_;
  std::vector<const Layer*> by_atom_;
  std::array<std::vector<const Layer*>, Shape::kMaxRank + 1> taking_, training_;
  uint32_t first_pair_ = 0, group_count_ = 0, dtypes_ = 0;
  uint64_t possible_[kMeasures] = {}, digest_ = 0;
};

// Whether the rule makes one tensor from float32, with a gradient and without writing to anything.
bool is_trainable(const Rule& rule);

}  // namespace neuri

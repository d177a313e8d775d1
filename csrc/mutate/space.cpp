#include "mutate/space.h"

#include <unordered_set>

namespace neuri {
namespace {

void add_value(std::vector<uint64_t>& values, uint64_t value) {
  if (!std::ranges::count(values, value)) values.push_back(value);
}

class Deriver {
 public:
  std::vector<Space::Layer> layers;

  void add(const Rule& rule) {
    const auto [place, is_new] = places_.try_emplace(rule.api(), layers.size());
    if (is_new) layers.push_back({rule.api()});
    Space::Layer& layer = layers[place->second];
    if (!rule.slots.empty()) {
      layer.input_ranks |= 1 << rule.slots[0].extents.size();
      layer.dtypes |= rule.dtypes->mask(rule.slots[0].column);
    }
    for (const Output& output : rule.outputs) {
      if (output.known) layer.output_ranks |= 1 << output.extents.size();
    }
    visit_settings(*rule.pattern, [&](const Setting& setting, std::span<const Token> argument) {
      if (!layer.parameter(setting.parameter)) layer.parameters.push_back({setting.parameter});
      auto& parameter =
          *std::ranges::find(layer.parameters, setting.parameter, &Space::Parameter::name);
      if (argument[0].symbolic && argument[0].kind == Kind::DType) {
        add_dtypes(parameter, rule.dtypes->mask(argument[0].number));
      } else {
        add_setting(layer, parameter, setting);
      }
    });
  }

  void add(Space::Layer& layer, const Options& options) {
    for (const Option& option : options) {
      Space::Parameter& parameter = layer.parameters.emplace_back(option.key.hash());
      for (const Tokens& value : option.values) add_setting(layer, parameter, setting_of(value));
    }
  }

 private:
  static void add_dtypes(Space::Parameter& parameter, uint32_t mask) {
    for (; mask; mask &= mask - 1) {
      const Token dtype = Token::of(Kind::DType, std::countr_zero(mask));
      add_value(parameter.values, setting_of({&dtype, 1}).value);
    }
  }

  void add_setting(const Space::Layer& layer, Space::Parameter& parameter, const Setting& setting) {
    uint32_t& size = parameter.numbers.size;
    if (setting.symbolic) {
      size = kGroupSize;
    } else if (!setting.numeric) {
      add_value(parameter.values, setting.value);
    } else if (size < kGroupSize) {
      size += numbers_.insert(mix(layer.api.hash(), setting.parameter, setting.value)).second;
    }
  }

  std::unordered_map<Atom, size_t, AtomHash> places_;
  std::unordered_set<uint64_t> numbers_;
};

std::vector<Space::Layer> derive(const Rules& rules) {
  Deriver deriver;
  for (size_t i = 0; i < rules.size(); ++i) deriver.add(rules[i]);
  for (Space::Layer& layer : deriver.layers) deriver.add(layer, rules.api(layer.api).options);
  return std::move(deriver.layers);
}

}  // namespace

Setting setting_of(std::span<const Token> argument, uint64_t place) {
  Setting setting{argument[0].key ? argument[0].key.hash() : place, 1, false, false};
  for (Token token : argument) {
    setting.symbolic |= token.symbolic;
    if (token.is_number()) token = Token::of_real(token.real()), setting.numeric = true;
    const Kind kind = token.kind == Kind::Tuple ? Kind::List : token.kind;
    setting.value = mix(setting.value, token.text.hash() + uint64_t(kind) + token.number * 31u);
  }
  return setting;
}

bool is_trainable(const Rule& rule) {
  if (rule.traits & (kWrites | kUninitialised) || rule.slots[0].traits & kFixed) return false;
  if (rule.outputs.empty() || !rule.outputs[0].known) return false;
  const DTypeTable& table = *rule.dtypes;
  for (size_t row = 0; row < table.size(); ++row) {
    if (table.grad(row) && table.input(row, rule.slots[0].column) == DType::Float32 &&
        table.output(row, 0) == DType::Float32) {
      return true;
    }
  }
  return false;
}

const Space::Parameter* Space::Layer::parameter(uint64_t name) const {
  const auto found = std::ranges::find(parameters, name, &Parameter::name);
  return found == parameters.end() ? nullptr : &*found;
}

Space::Space(const Rules& rules) : Space(rules, derive(rules)) {}

Space::Space(const Rules& rules, std::vector<Layer> stated) : layers_(std::move(stated)) {
  for (Layer& layer : layers_) {
    number(layer);
    index_takers(layer, rules.api(layer.api).rules);
    by_atom_.resize(std::max<size_t>(by_atom_.size(), layer.api.id() + 1));
    by_atom_[layer.api.id()] = &layer;
    for (const Layer& next : layers_) possible_[kSequences] += can_follow(layer, next);
  }
}

void Space::number(Layer& layer) {
  layer.index = uint32_t(&layer - layers_.data());
  dtypes_ |= layer.dtypes;
  layer.first_cell = first_pair_;
  first_pair_ += Shape::kMaxRank + 1 + kDTypeNames.size();
  layer.shapes.size = layer.input_ranks > 1 ? kGroupSize : layer.input_ranks;
  number(layer.shapes);
  possible_[kInputs] +=
      std::popcount(layer.input_ranks) + std::popcount(layer.dtypes) + layer.shapes.size;
  digest_ = mix(digest_, layer.api.hash(), layer.input_ranks, layer.output_ranks, layer.dtypes,
                layer.merge);
  for (Parameter& parameter : layer.parameters) {
    parameter.first_cell = first_pair_;
    first_pair_ += parameter.values.size();
    number(parameter.numbers);
    possible_[kParameters] += parameter.values.size() + parameter.numbers.size;
    digest_ = mix(digest_, parameter.name, parameter.numbers.size);
    for (uint64_t value : parameter.values) digest_ = mix(digest_, value);
  }
}

void Space::number(Group& group) {
  if (group.size) group.index = group_count_++, group.cell = first_pair_++;
}

void Space::index_takers(Layer& layer, const RuleList& rules) {
  for (const Rule* rule : rules) {
    if (!rule->slots.empty() && !rule->slots[0].domain.required)
      layer.takers[rule->slots[0].extents.size()].push_back(rule);
  }
  for (size_t rank = 0; rank < layer.takers.size() && !layer.merge; ++rank) {
    const RuleList& takers = layer.takers[rank];
    if (!takers.empty()) taking_[rank].push_back(&layer);
    if (std::ranges::any_of(takers, [](const Rule* rule) { return is_trainable(*rule); }))
      training_[rank].push_back(&layer);
  }
}

}  // namespace neuri

#include "mutate/diversity.h"

#include <sys/mman.h>

#include <atomic>
#include <new>

namespace neuri {
namespace {

// COMET counts at most five shapes of a layer, and five values of a numeric parameter.
constexpr int kGroupSize = 5;
// Room for every pair of 1,500 operators. Once it is full, nothing is new.
constexpr size_t kCapacity = size_t(1) << 22, kMostKeys = kCapacity / 4 * 3;

enum Tag { kApi = 1, kRank, kDType, kShape, kParameter, kPair };

// Visits each parameter's key, and its group if it is numeric. Stops at the first false.
template <typename Visit>
bool all_parameters(const Call& call, Visit visit) {
  const Tokens& tokens = call.tokens();
  for (size_t group = 0; group < tokens.size(); group = end_of(tokens, group)) {
    size_t start = group + 1;
    for (int64_t place = 0; place < tokens[group].number; ++place) {
      const Atom key = tokens[start].key;
      const uint64_t parameter =
          mix(call.name().hash(), kParameter, key ? key.hash() : place * 2 + bool(group));
      uint64_t value = parameter;
      bool numeric = false, tensor = false;
      for (const size_t end = end_of(tokens, start); start < end; ++start) {
        const Token& token = tokens[start];
        value = mix(value, token.text.hash() + uint64_t(token.kind), token.number);
        numeric |= token.is_number();
        tensor |= token.kind == Kind::Tensor;
      }
      if (!tensor && !visit(value, numeric ? parameter : 0)) return false;
    }
  }
  return true;
}

// Visits the measure, key and group of everything that the graph covers.
template <typename Visit>
void visit_features(const Graph& graph, Visit visit) {
  const std::vector<TensorType> types = graph.types();
  std::vector<Atom> producers(graph.sources.size());
  for (const Node& node : graph.nodes) {
    const uint64_t api = node.call->name().hash();
    if (!node.operands.empty() && types[node.operands[0]].known()) {
      const TensorType& input = types[node.operands[0]];
      const uint64_t shapes = mix(api, kShape);
      visit(Diversity::kInputs, mix(api, kRank, input.rank()), 0);
      visit(Diversity::kInputs, mix(api, kDType, input.dtype), 0);
      visit(Diversity::kInputs, mix(shapes, TensorType{DType::Unknown, input.shape}.hash()),
            shapes);
    }
    all_parameters(*node.call, [&](uint64_t key, uint64_t group) {
      visit(Diversity::kParameters, key, group);
      return true;
    });
    for (ValueId operand : node.operands) {
      if (producers[operand])
        visit(Diversity::kSequences, mix(api, kPair, producers[operand].hash()), 0);
    }
    producers.insert(producers.end(), node.outputs.size(), node.call->name());
  }
}

}  // namespace

struct Diversity::Table {
  uint64_t counts[kMeasures], size, keys[kCapacity];
};

Diversity::Diversity() {
  void* memory =
      mmap(nullptr, sizeof(Table), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  table_ = static_cast<Table*>(memory);
}

Diversity::~Diversity() { munmap(table_, sizeof(Table)); }

bool Diversity::contains(uint64_t key) const {
  for (size_t place = key % kCapacity;; place = (place + 1) % kCapacity) {
    const uint64_t found = std::atomic_ref(table_->keys[place]).load(std::memory_order_relaxed);
    if (found == key || found == 0) return found == key;
  }
}

bool Diversity::insert(uint64_t key) {
  std::atomic_ref size(table_->size);
  for (size_t place = key % kCapacity; size < kMostKeys; place = (place + 1) % kCapacity) {
    std::atomic_ref cell(table_->keys[place]);
    uint64_t found = cell.load(std::memory_order_relaxed);
    if (found == 0 && cell.compare_exchange_strong(found, key)) return ++size, true;
    if (found == key) break;
  }
  return false;
}

bool Diversity::covered(uint64_t key, uint64_t group) const {
  return (group && contains(mix(group, kGroupSize))) || contains(key);
}

bool Diversity::cover(Measure measure, uint64_t key, uint64_t group) {
  if (covered(key, group) || !insert(key)) return false;
  for (int member = 1; group && member <= kGroupSize && !insert(mix(group, member));) ++member;
  ++std::atomic_ref(table_->counts[measure]);
  return true;
}

bool Diversity::add(const Graph& graph) {
  bool is_new = false;
  for (const Node& node : graph.nodes) insert(mix(node.call->name().hash(), kApi));
  visit_features(graph, [&](Measure measure, uint64_t key, uint64_t group) {
    is_new |= cover(measure, key, group);
  });
  return is_new;
}

double Diversity::novelty(const Graph& graph) const {
  // An operator or one of its dtypes or options is rarely new, and a pair or a number often is.
  double sum = 0;
  for (const Node& node : graph.nodes) sum += has_api(node.call->name()) ? 0 : 2;
  visit_features(graph, [&](Measure measure, uint64_t key, uint64_t group) {
    if (!covered(key, group)) sum += group || measure == kSequences ? 0.25 : 1;
  });
  // What a compiler does once for each graph costs about as much as four nodes.
  return sum / double(graph.nodes.size() + 4);
}

uint64_t Diversity::count(Measure measure) const {
  return std::atomic_ref(table_->counts[measure]);
}

bool Diversity::has_api(Atom api) const { return contains(mix(api.hash(), kApi)); }
bool Diversity::has_dtype(Atom api, DType dtype) const {
  return contains(mix(api.hash(), kDType, dtype));
}
bool Diversity::has_rank(Atom api, size_t rank) const {
  return contains(mix(api.hash(), kRank, rank));
}
bool Diversity::has_pair(Atom producer, Atom consumer) const {
  return contains(mix(consumer.hash(), kPair, producer.hash()));
}
bool Diversity::has_parameters(const Call& call) const {
  return all_parameters(call, [&](uint64_t key, uint64_t group) { return covered(key, group); });
}

}  // namespace neuri

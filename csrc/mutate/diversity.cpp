#include "mutate/diversity.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <system_error>

namespace neuri {
namespace {

constexpr uint8_t kCovered = 255;
// Part of a file's stamp, so that a file of another layout starts afresh.
constexpr uint64_t kLayoutVersion = 1;

template <typename T>
T load(T& shared) {
  return std::atomic_ref(shared).load(std::memory_order_relaxed);
}

double worth_after(int failures) { return 1 / (1 + failures * failures * failures / 12.0); }

// What has failed a dozen times makes no graph worth running any more.
constexpr double kHopeless = 0.008;

class File {
 public:
  File(const std::string& path, int flags) : number(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  File(const File&) = delete;
  ~File() {
    // A mapping would keep the lock after the file is closed.
    if (number >= 0) flock(number, LOCK_UN), close(number);
  }

  const int number;
};

void check(int error, const std::string& path) {
  if (error) throw std::system_error(error, std::generic_category(), path);
}

}  // namespace

struct Diversity::Header {
  uint64_t stamp, covered[kMeasures], possible[kMeasures];

  Counts counts() {
    Counts found;
    for (size_t i = 0; i < found.size(); ++i) found[i] = {load(covered[i]), possible[i]};
    return found;
  }
};

Diversity::Diversity(const Space& space, const std::string& path) : space_(space) {
  const size_t layers = space.layers().size(), members = space.group_count() * kGroupSize;
  bytes_ = sizeof(Header) + members * sizeof(*members_) + layers * (sizeof(*uses_) + 2) +
           space.cell_count();
  Header fresh{mix(space.digest(), kLayoutVersion), {}, {}}, found{};
  for (int i = 0; i < kMeasures; ++i) fresh.possible[i] = space.possible(Measure(i));
  const File file(path, O_RDWR | O_CREAT);
  if (!path.empty()) {
    check(file.number < 0 || flock(file.number, LOCK_EX) ? errno : 0, path);
    const bool whole = lseek(file.number, 0, SEEK_END) == off_t(bytes_) &&
                       pread(file.number, &found, sizeof found, 0) == sizeof found;
    if (!whole || found.stamp != fresh.stamp) {
      check(ftruncate(file.number, 0) ? errno : 0, path);
      // A write to a hole in the file would be a signal when the disk is full.
      check(posix_fallocate(file.number, 0, off_t(bytes_)), path);
    }
  }
  void* memory = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                      MAP_SHARED | (path.empty() ? MAP_ANONYMOUS : 0), file.number, 0);
  check(memory == MAP_FAILED ? errno : 0, path);
  header_ = static_cast<Header*>(memory);
  if (header_->stamp != fresh.stamp) *header_ = fresh;
  members_ = reinterpret_cast<uint64_t*>(header_ + 1);
  uses_ = reinterpret_cast<uint32_t*>(members_ + members);
  seen_ = reinterpret_cast<uint8_t*>(uses_ + layers);
  letdowns_ = seen_ + layers;
  cells_ = letdowns_ + layers;
}

Diversity::~Diversity() { munmap(header_, bytes_); }

Diversity::Counts Diversity::counts() const { return header_->counts(); }

std::optional<Diversity::Counts> Diversity::read_counts(const std::string& path) {
  Header header;
  if (pread(File(path, O_RDONLY).number, &header, sizeof header, 0) != sizeof header) return {};
  return header.stamp ? std::optional(header.counts()) : std::nullopt;
}

std::optional<Diversity::Item> Diversity::item_of(const Space::Parameter& parameter,
                                                  const Setting& setting) {
  const auto listed = std::ranges::find(parameter.values, setting.value);
  if (listed != parameter.values.end())
    return Item{kParameters, parameter.first_cell + size_t(listed - parameter.values.begin())};
  if (!parameter.numbers.size || !(setting.numeric || setting.symbolic)) return std::nullopt;
  return Item{kParameters, parameter.numbers.cell, &parameter.numbers, setting.value | 1};
}

template <typename Visit>
void Diversity::visit_input(const Layer& layer, const TensorType& type, Visit visit) {
  if (!type.known()) return;
  if (layer.dtypes & bit(type.dtype)) visit(Item{kInputs, layer.dtype_cell(type.dtype)});
  if (!(layer.input_ranks >> type.rank() & 1)) return;
  visit(Item{kInputs, layer.rank_cell(type.rank())});
  const uint64_t shape = TensorType{DType::Unknown, type.shape}.hash();
  visit(Item{kInputs, layer.shapes.cell, &layer.shapes, shape | 1});
}

template <typename Visit>
void Diversity::visit_items(const Graph& graph, Visit visit, size_t first_node) const {
  const std::vector<TensorType> types = graph.types();
  std::vector<const Layer*> producers(graph.sources.size());
  std::vector<bool> given;
  for (const Node& node : graph.nodes) {
    const Layer* layer = space_.find(node.call->name());
    producers.insert(producers.end(), node.outputs.size(), layer);
    if (!layer || &node < graph.nodes.data() + first_node) continue;
    if (!node.operands.empty()) visit_input(*layer, types[node.operands[0]], visit);
    const auto set = [&](const Space::Parameter& parameter, const Setting& setting) {
      if (const auto item = item_of(parameter, setting)) visit(*item);
    };
    given.assign(layer->parameters.size(), false);
    visit_settings(*node.call, [&](const Setting& setting, auto) {
      if (const Space::Parameter* parameter = layer->parameter(setting.parameter)) {
        given[parameter - layer->parameters.data()] = true;
        set(*parameter, setting);
      }
    });
    for (size_t i = 0; i < given.size(); ++i) {
      const Space::Parameter& parameter = layer->parameters[i];
      if (!given[i] && parameter.fallback) set(parameter, *parameter.fallback);
    }
    for (ValueId operand : node.operands) {
      if (producers[operand] && Space::can_follow(*producers[operand], *layer))
        visit(Item{kSequences, space_.pair_cell(*producers[operand], *layer)});
    }
  }
}

double Diversity::want(size_t cell) const {
  const uint8_t attempts = load(cells_[cell]);
  return attempts == kCovered ? 0 : worth_after(attempts);
}

double Diversity::want(const Item& item) const {
  const double wanted = want(item.cell);
  for (size_t i = 0; wanted && item.group && i < item.group->size; ++i) {
    if (load(members_[item.group->index * kGroupSize + i]) == item.value) return 0;
  }
  return wanted;
}

bool Diversity::cover(const Item& item) {
  std::atomic_ref cell(cells_[item.cell]);
  if (load(cells_[item.cell]) == kCovered) return false;
  if (!item.group) return cell.exchange(kCovered) != kCovered;
  for (size_t i = 0; i < item.group->size; ++i) {
    uint64_t found = 0;
    if (std::atomic_ref(members_[item.group->index * kGroupSize + i])
            .compare_exchange_strong(found, item.value)) {
      // Progress in a group makes up for the attempts before it.
      cell = i + 1 == item.group->size ? kCovered : 0;
      return true;
    }
    if (found == item.value) break;
  }
  return false;
}

bool Diversity::add(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    const Layer* layer = space_.find(node.call->name());
    if (layer && !seen_[layer->index]) seen_[layer->index] = true;
  }
  bool is_new = false;
  visit_items(graph, [&](const Item& item) {
    if (cover(item)) is_new = true, ++std::atomic_ref(header_->covered[item.measure]);
  });
  return is_new;
}

void Diversity::attempt(const Graph& graph) {
  visit_items(graph, [&](const Item& item) {
    uint8_t attempts = load(cells_[item.cell]);
    if (attempts < kCovered - 1 && want(item) > 0)
      std::atomic_ref(cells_[item.cell]).compare_exchange_strong(attempts, attempts + 1);
  });
}

double Diversity::novelty(const Graph& graph) const {
  double sum = 0;
  // A rank, a dtype or an option is rarely new, and a pair or a number often is.
  visit_items(graph, [&](const Item& item) {
    const double wanted = want(item);
    if (wanted > kHopeless) sum += wanted * (item.group || item.measure == kSequences ? 0.25 : 1);
  });
  // What a compiler does once for each graph costs about as much as four nodes.
  return sum / double(graph.nodes.size() + 4);
}

bool Diversity::has_api(Atom api) const {
  const Layer* layer = space_.find(api);
  return !layer || seen_[layer->index];
}

double Diversity::wants_dtype(Atom api, DType dtype) const {
  const Layer* layer = space_.find(api);
  return layer && layer->dtypes & bit(dtype) ? want(layer->dtype_cell(dtype)) : 0;
}

double Diversity::wants_rank(Atom api, size_t rank) const {
  const Layer* layer = space_.find(api);
  return layer && layer->input_ranks >> rank & 1 ? want(layer->rank_cell(rank)) : 0;
}

double Diversity::wants_pair(const Layer& producer, const Layer& consumer) const {
  return Space::can_follow(producer, consumer) ? want(space_.pair_cell(producer, consumer)) : 0;
}

double Diversity::wants_pair(Atom producer, Atom consumer) const {
  const Layer *first = space_.find(producer), *second = space_.find(consumer);
  return first && second ? wants_pair(*first, *second) : 0;
}

double Diversity::wants_input(const Layer& layer, const TensorType& type) const {
  double sum = 0;
  visit_input(layer, type, [&](const Item& item) { sum += want(item); });
  return sum;
}

double Diversity::wants_setting(const Layer& layer, const Setting& setting) const {
  const Space::Parameter* parameter = layer.parameter(setting.parameter);
  const auto item = parameter ? item_of(*parameter, setting) : std::nullopt;
  return item ? want(*item) : 0;
}

double Diversity::wants_settings(const Call& call) const {
  const Layer* layer = space_.find(call.name());
  double sum = 0;
  if (layer)
    visit_settings(call, [&](const Setting& each, auto) { sum += wants_setting(*layer, each); });
  return sum;
}

Diversity::Prospect Diversity::prospect(const Graph& chain) const {
  Prospect found;
  const auto weigh = [&](const Item& item) {
    const double wanted = want(item);
    found.gain = std::max(found.gain, wanted);
    if (item.measure != kSequences) found.own_gain = std::max(found.own_gain, wanted);
    if (wanted > 0) found.trust = std::min(found.trust, wanted);
  };
  visit_items(chain, weigh, chain.nodes.size() - 1);
  return found;
}

double Diversity::hope(const Layer& layer) const { return worth_after(letdowns_[layer.index]); }

void Diversity::disappoint(const Layer& layer) {
  if (letdowns_[layer.index] < kCovered) ++letdowns_[layer.index];
}

double Diversity::wants_more_of(const Layer& layer) const {
  double most = layer.shapes.size ? want(layer.shapes.cell) : 0;
  for (const Space::Parameter& parameter : layer.parameters) {
    if (parameter.numbers.size) most = std::max(most, want(parameter.numbers.cell));
    for (size_t i = 0; i < parameter.values.size(); ++i)
      most = std::max(most, want(parameter.first_cell + i));
  }
  return most;
}

}  // namespace neuri

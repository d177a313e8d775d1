#pragma once

#include <string>
#include <vector>

#include "ir/call.h"

namespace neuri {

constexpr int kGraphFormatVersion = 2;

// Tensors are numbered: the sources first, then the outputs of each node in order.
using ValueId = int32_t;

enum class Role : uint8_t { Input, Weight, Const };
constexpr std::array<std::string_view, 3> kRoleNames = {"input", "weight", "const"};
std::optional<Role> role_named(std::string_view name);

// The types of Python's numbers, which are 0-d sources with the layout `scalar`.
constexpr std::pair<std::string_view, DType> kScalarTypes[] = {
    {"bool", DType::Bool}, {"int", DType::Int64}, {"float", DType::Float64}};

struct Source {
  Role role = Role::Input;
  TensorType type = {};
  CallPtr recipe = {};
  std::vector<int64_t> strides = {};  // Empty is row-major.
  int64_t offset = 0;
  Atom layout = {};  // Null is dense.
  bool grad = false;
  // Sources with the same label above 0 share their storage, or are one tensor. Unlike a reference
  // to another source, a label stays valid when sources come and go.
  int64_t storage = 0, tensor = 0;
  // `changes(...)`, or null: what the input becomes in the steps that say `change=`.
  CallPtr changes = {};

  bool is_shared() const { return storage || tensor; }
  bool is_plain() const { return strides.empty() && offset == 0 && !layout && !is_shared(); }
};

bool can_be_scalar(const Source& source);

struct Node {
  CallPtr call;
  std::vector<ValueId> operands;
  std::vector<TensorType> outputs;
};

struct Graph {
  Atom library;
  std::vector<Source> sources;
  std::vector<Node> nodes;
  std::vector<ValueId> returns;
  std::vector<CallPtr> plan;
  // What the whole model runs under, the outermost first. Only its library knows their meaning.
  std::vector<CallPtr> modes;
  // Python that defines the model, in place of nodes. neuri/code/grammar.py says what it may hold.
  std::string code;

  // The oldest format that can hold it, in which it is written.
  int version() const;
  // The type of every tensor, by number.
  std::vector<TensorType> types() const;
  // Output types do not count: they follow from the rest, and may not be known yet.
  uint64_t digest() const;
  // The same for graphs that end in one API, and have the same layouts and modes.
  uint64_t bucket() const;
  int64_t elements() const;
  // The outputs that no node reads.
  std::vector<ValueId> sinks() const;
  // The graph with the outputs that running it gave. Results that no longer exist are dropped.
  Graph with_types(const std::vector<std::vector<TensorType>>& observed) const;
};

// For another shape of that rank: the same order of axes in memory, and the same step.
std::vector<int64_t> strides_like(const std::vector<int64_t>& strides, const Shape& shape);

// `forward()` and `backward()`.
const CallPtr& plain_step(bool backward);

// With one newline after each line, and no blank lines at the start or the end.
std::string normal_code(std::string_view text);

// Each throws FormatError with the cause.
void validate_recipe(const Call& recipe);
void validate_source(const Source& source);
void validate_code(const Graph& graph);
void validate_call(const Call& call);
void validate_mode(const Call& mode);
void validate_step(const Call& step, const std::vector<Source>& sources);
void validate(const Graph& graph);

// Errors start with "origin:line: ".
Graph parse_graph(std::string_view text, const std::string& origin);
std::string print_graph(const Graph& graph);

}  // namespace neuri

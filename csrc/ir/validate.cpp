#include <algorithm>

#include "ir/graph.h"
#include "ir/lexer.h"
#include "ir/limits.h"
#include "ir/words.h"

namespace neuri {
namespace {

// Room for the embedding table of a real language model, and no more.
constexpr int64_t kMaxElements = int64_t(1) << 28;
constexpr int64_t kMaxTrainingSteps = 100;
constexpr size_t kMaxCodeBytes = 1 << 16;

void require(bool holds, const char* cause) {
  if (!holds) throw FormatError(cause);
}

// Where the recipe's positional arguments start. Its only keyword can be `seed`.
std::vector<size_t> positional(const Call& recipe) {
  std::vector<size_t> starts = recipe.arguments();
  std::erase_if(starts, [&](size_t start) {
    const Token& token = recipe.tokens()[start];
    if (!token.key) return false;
    if (token.key != words::seed) {
      throw FormatError("a recipe has no keyword '" + token.key.text() + "'");
    }
    require(token.kind == Kind::Int && token.number >= 0, "a seed is a whole number, from 0");
    return true;
  });
  return starts;
}

bool is_scalar(const Token& token) {
  return token.is_number() || token.kind == Kind::Bool || token.kind == Kind::Complex;
}

bool is_array_name(std::string_view name) {
  if (!name.ends_with(".npy")) return false;
  name.remove_suffix(4);
  return name.size() >= 16 && name.size() <= 64 &&
         name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

void validate_shapes(const Tokens& tokens, size_t start, const std::vector<Source>& sources) {
  const char* usage = "shapes= needs a list of extents for each input, of that input's rank";
  require(tokens[start].kind == Kind::List, usage);
  const size_t end = end_of(tokens, start++);
  for (const Source& source : sources) {
    if (source.role != Role::Input) continue;
    require(start < end && tokens[start].kind == Kind::List, usage);
    require(size_t(tokens[start++].number) == source.type.rank(), usage);
    Shape shape;
    while (shape.size() < source.type.rank()) {
      require(tokens[start].kind == Kind::Int, usage);
      shape.append(tokens[start++].number);
    }
    require(shape.elements() <= kMaxElements, "a source has at most 2^28 elements");
  }
  require(start == end, usage);
}

void validate_group(const Tokens& tokens, size_t start, bool is_state) {
  const size_t end = end_of(tokens, start);
  std::vector<Atom> keys;
  for (size_t i = start + 1; i < end; i = end_of(tokens, i)) {
    const Atom key = tokens[i].key;
    if (!key) {
      require(!is_state, "a layer's state is written name=value");
      require(keys.empty(), "a positional argument follows a keyword");
      continue;
    }
    if (!(is_state ? is_state_key(key.text()) : is_identifier(key.text()))) {
      throw FormatError("'" + key.text() + "' cannot be a keyword");
    }
    if (std::ranges::count(keys, key)) throw FormatError("'" + key.text() + "' is given twice");
    keys.push_back(key);
    require_at_most(keys.size(), kMaxKeywords, "a call", "keywords");
  }
}

void validate_name(Atom name) {
  if (!is_dotted_name(name.text())) {
    throw FormatError("'" + name.text() + "' is not a full name, such as torch.relu");
  }
}

}  // namespace

void validate_recipe(const Call& recipe) {
  require(!recipe.is_layer() && recipe.tensor_count() == 0, "a recipe takes only numbers");
  validate_group(recipe.tokens(), 0, false);
  const Atom name = recipe.name();
  const Tokens& tokens = recipe.tokens();
  const std::vector<size_t> starts = positional(recipe);
  const auto all = [&](auto holds) {
    return std::ranges::all_of(starts, [&](size_t start) { return holds(tokens[start]); });
  };
  if (name == words::uniform) {
    require(starts.size() == 2 &&
                all([](const Token& t) { return t.is_number() && std::isfinite(t.real()); }) &&
                tokens[1].real() <= tokens[2].real(),
            "uniform takes two finite bounds, the lower first");
  } else if (words::is_range(name)) {
    require(starts.size() == 2 && all([](const Token& t) { return t.kind == Kind::Int; }) &&
                tokens[1].number < tokens[2].number,
            "this recipe takes two whole numbers, the first below the second");
  } else if (name == words::full) {
    require(starts.size() == 1 && all(is_scalar), "full takes one number");
  } else if (name == words::literal) {
    require(all(is_scalar), "literal takes numbers, without brackets");
  } else if (name == words::file) {
    require(starts.size() == 1 && tokens[1].kind == Kind::String &&
                is_array_name(tokens[1].text.text()),
            "file takes a name of 16 to 64 hex digits and .npy");
  } else if (name == words::normal || name == words::sorted || name == words::probabilities ||
             name == words::positive_definite || name == words::special) {
    require(starts.empty(), "this recipe takes only seed=");
  } else {
    throw FormatError("unknown recipe '" + name.text() + "'");
  }
}

void validate_source(const Source& source) {
  const Shape& shape = source.type.shape;
  require(source.type.known(), "a source needs a type");
  require(shape.elements() <= kMaxElements, "a source has at most 2^28 elements");
  require(!source.grad || is_inexact(source.type.dtype),
          "only floating-point and complex tensors can ask for a gradient");
  require(source.strides.empty() || source.strides.size() == shape.size(),
          "strides needs one number for each extent");
  require(source.offset >= 0 && source.offset <= kMaxElements, "the offset is out of range");
  int64_t last = source.offset;
  for (size_t axis = 0; axis < source.strides.size(); ++axis) {
    const int64_t stride = source.strides[axis];
    require(stride >= 0 && stride <= kMaxElements, "a stride is out of range");
    last += stride * std::max(shape[axis] - 1, 0);
    require(last <= kMaxElements, "these strides need a storage of over 2^28 elements");
  }
  if (source.layout) {
    require(is_identifier(source.layout.text()), "a layout's name is one word");
    require(source.strides.empty() && source.offset == 0, "only a dense tensor has strides");
  }
  require(source.layout != words::scalar || can_be_scalar(source),
          "a scalar is a bool, an int or a float, and has no gradient");
  require(source.storage >= 0 && source.tensor >= 0, "a label is a whole number, from 1");
  require(!source.layout || !source.is_shared(), "only a dense tensor can be shared");
  if (const CallPtr& changes = source.changes) {
    const char* usage = "changes() takes keywords, each with a list of plain values";
    require(changes->name() == words::changes && !changes->is_layer() && !changes->tensor_count(),
            usage);
    validate_group(changes->tokens(), 0, false);
    for (size_t start : changes->arguments()) {
      require(changes->tokens()[start].key && changes->tokens()[start].kind == Kind::List, usage);
    }
    for (const Token& token : changes->tokens()) require(token.kind != Kind::Name, usage);
  }
  validate_recipe(*source.recipe);
  if (source.recipe->name() != words::literal) return;
  if (const size_t given = positional(*source.recipe).size(); int64_t(given) != shape.elements()) {
    throw FormatError("the literal has " + std::to_string(given) + " values, and the shape has " +
                      std::to_string(shape.elements()) + " elements");
  }
}

void validate_code(const Graph& graph) {
  if (graph.code.empty()) return;
  require(graph.nodes.empty() && graph.returns.empty() && graph.modes.empty(),
          "a graph with code has no nodes, no return and no modes");
  require_at_most(graph.code.size(), kMaxCodeBytes, "code", "bytes");
  require(is_utf8(graph.code) && graph.code.find('\0') == std::string::npos, "code is UTF-8 text");
}

void validate_call(const Call& call) {
  validate_name(call.name());
  const Tokens& tokens = call.tokens();
  for (size_t start = 0, group = 0; start < tokens.size(); start = end_of(tokens, start), ++group) {
    validate_group(tokens, start, group == 1);
  }
  for (const Token& token : tokens) {
    if (token.kind == Kind::Name) validate_name(token.text);
  }
}

void validate_mode(const Call& mode) {
  require(is_identifier(mode.name().text()), "a mode's name is one word");
  require(!mode.is_layer() && mode.tensor_count() == 0, "a mode takes one list of plain values");
  validate_group(mode.tokens(), 0, false);
  for (const Token& token : mode.tokens()) {
    if (token.kind == Kind::Name) validate_name(token.text);
  }
}

void validate_step(const Call& step, const std::vector<Source>& sources) {
  const Atom name = step.name();
  if (name != words::forward && name != words::backward && name != words::train) {
    throw FormatError("unknown step '" + name.text() + "'; expected forward, backward or train");
  }
  require(!step.is_layer(), "a step has one list of arguments");
  validate_group(step.tokens(), 0, false);
  for (size_t start : step.arguments()) {
    const Token& token = step.tokens()[start];
    if (token.key == words::shapes) {
      validate_shapes(step.tokens(), start, sources);
    } else if (std::ranges::count(words::step_options, token.key)) {
      // The library checks the value.
      for (size_t i = start; i < end_of(step.tokens(), start); ++i) {
        const Kind kind = step.tokens()[i].kind;
        require(kind != Kind::Tensor && kind != Kind::Name, "a step takes plain values");
      }
    } else if (name == words::train && token.key == words::steps) {
      require(token.kind == Kind::Int && token.number > 0 && token.number <= kMaxTrainingSteps,
              "steps is a whole number from 1 to 100");
    } else if (name == words::train &&
               (token.key == words::loss || token.key == words::optimizer)) {
      require(token.kind == Kind::String, "a loss or an optimizer is named by a string");
    } else {
      require(name == words::train && token.key == words::rate && token.is_number(),
              "a step takes shapes=, change=, seed= and the like, and train also steps=, rate=, "
              "loss= and optimizer=");
    }
  }
}

void validate(const Graph& graph) {
  require(is_identifier(graph.library.text()), "the library's name is not a word");
  for (const Source& source : graph.sources) validate_source(source);
  size_t defined = graph.sources.size();
  const auto is_defined = [&](ValueId value) { return value >= 0 && size_t(value) < defined; };
  for (const Node& node : graph.nodes) {
    validate_call(*node.call);
    require(node.operands.size() == node.call->tensor_count(), "operands do not match the call");
    require(std::ranges::all_of(node.operands, is_defined), "a tensor is read before it is made");
    defined += node.outputs.size();
  }
  validate_size(graph, defined - graph.sources.size());
  require(std::ranges::all_of(graph.returns, is_defined), "a result does not exist");
  validate_code(graph);
  require(!graph.plan.empty(), "the plan is empty");
  for (const CallPtr& step : graph.plan) validate_step(*step, graph.sources);
  for (const CallPtr& mode : graph.modes) validate_mode(*mode);
}

}  // namespace neuri

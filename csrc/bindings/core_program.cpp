#include "bindings/unpack.h"
#include "ir/lexer.h"

namespace neuri {
namespace {

// The leaves of a call's arguments as neuri/graph/program.py has them.
struct Described {
  py::object tensor(ValueId value) const { return classes().ref_to(value); }
  py::object constant(const Token& token) const { return classes().constant(token); }
};

py::object unpack_call(const CallPtr& call) {
  const auto make = [&] {
    auto [positional, keywords] = Unpacker(*call, nullptr, Described{}).group();
    return named_tuple(classes().call, classes().text(call->name()), positional, keywords);
  };
  constexpr size_t kMostTokens = 8;  // A long literal would be held for little gain.
  return call->tokens().size() <= kMostTokens ? classes().recent(call->hash(), make) : make();
}

py::object unpack_node(const Node& node) {
  Unpacker unpacker(*node.call, node.operands.data(), Described{});
  py::object layer = py::none();
  if (node.call->is_layer()) {
    auto [positional, keywords] = unpacker.group();
    layer = named_tuple(classes().layer, positional, keywords, unpacker.group().second);
  }
  auto [positional, keywords] = unpacker.group();
  return named_tuple(classes().node, classes().text(node.call->name()), positional, keywords,
                     map_tuple(node.outputs, to_python), layer);
}

std::string_view text_of(py::handle text) {
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (!data) throw py::error_already_set();
  return {data, size_t(size)};
}

int64_t integer_of(py::handle number) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (overflow) throw FormatError("an integer does not fit in 64 bits");
  if (value == -1 && PyErr_Occurred()) throw py::error_already_set();
  return value;
}

ValueId value_of(py::handle number) {
  return ValueId(std::clamp<int64_t>(integer_of(number), -1, Shape::kMaxExtent));
}

DType dtype_of(py::handle name) {
  const std::optional<DType> dtype = dtype_named(text_of(name));
  if (!dtype) throw FormatError("unknown dtype '" + std::string(text_of(name)) + "'");
  return *dtype;
}

class Packer {
 public:
  Tokens tokens;
  std::vector<ValueId> operands;

  void group(py::handle positional, py::handle keywords) {
    tokens.push_back(Token::of(Kind::Tuple, int64_t(py::len(positional) + py::len(keywords))));
    for (py::handle item : positional) argument(item, 1);
    for (auto [key, item] : keywords.cast<py::dict>()) {
      const size_t start = tokens.size();
      argument(item, 1);
      tokens[start].key = Atom(text_of(key));
    }
  }

 private:
  void sequence(Kind kind, py::handle items, int depth) {
    if (depth >= kMaxNesting) throw FormatError("an argument is nested too deeply");
    tokens.push_back(Token::of(kind, int64_t(py::len(items))));
    for (py::handle item : items) argument(item, depth + 1);
  }

  void argument(py::handle value, int depth) {
    PyObject* raw = value.ptr();
    if (PyList_Check(raw) || PyTuple_Check(raw)) {
      sequence(PyList_Check(raw) ? Kind::List : Kind::Tuple, value, depth);
    } else if (PySlice_Check(raw)) {
      sequence(Kind::Slice,
               py::make_tuple(value.attr("start"), value.attr("stop"), value.attr("step")), depth);
    } else if (PyComplex_Check(raw)) {
      sequence(Kind::Complex, py::make_tuple(value.attr("real"), value.attr("imag")), depth);
    } else {
      tokens.push_back(scalar(value));
    }
  }

  Token scalar(py::handle value) {
    PyObject* raw = value.ptr();
    const py::handle type = py::type::handle_of(value);
    if (value.is_none()) return Token::of(Kind::None);
    if (raw == Py_Ellipsis) return Token::of(Kind::Ellipsis);
    if (PyBool_Check(raw)) return Token::of(Kind::Bool, raw == Py_True);
    if (PyLong_Check(raw)) return Token::of(Kind::Int, integer_of(value));
    if (PyFloat_Check(raw)) return Token::of_real(PyFloat_AS_DOUBLE(raw));
    if (PyUnicode_Check(raw)) return Token::of_text(Kind::String, text_of(value));
    if (type.is(classes().name)) return Token::of_text(Kind::Name, text_of(value.attr("path")));
    if (type.is(classes().dtype))
      return Token::of(Kind::DType, int64_t(dtype_of(value.attr("name"))));
    if (!type.is(classes().ref)) {
      throw FormatError(std::string("a graph cannot hold a ") + Py_TYPE(raw)->tp_name);
    }
    operands.push_back(value_of(value.attr("index")));
    return Token::of(Kind::Tensor);
  }
};

CallPtr pack_call(py::handle call) {
  Packer packer;
  packer.group(call.attr("args"), call.attr("kwargs"));
  return make_call(Atom(text_of(call.attr("name"))), std::move(packer.tokens));
}

Source pack_source(py::handle given) {
  const std::optional<Role> role = role_named(text_of(given.attr("role")));
  if (!role) throw FormatError("a source is an input, a weight or a const");
  Source source{.role = *role,
                .type = observed_type(given.attr("type")),
                .recipe = pack_call(given.attr("recipe")),
                .offset = integer_of(given.attr("offset")),
                .grad = given.attr("grad").cast<bool>(),
                .storage = integer_of(given.attr("storage")),
                .tensor = integer_of(given.attr("tensor"))};
  if (const py::object changes = given.attr("changes"); !changes.is_none()) {
    source.changes = pack_call(changes);
  }
  if (const py::object strides = given.attr("strides"); !strides.is_none()) {
    for (py::handle stride : strides) source.strides.push_back(integer_of(stride));
  }
  if (const py::object layout = given.attr("layout"); !layout.is_none()) {
    source.layout = Atom(text_of(layout));
  }
  return source;
}

Node pack_node(py::handle given) {
  Packer packer;
  if (const py::object layer = given.attr("layer"); !layer.is_none()) {
    packer.group(layer.attr("args"), layer.attr("kwargs"));
    packer.group(py::tuple(), layer.attr("state"));
  }
  packer.group(given.attr("args"), given.attr("kwargs"));
  Node node{make_call(Atom(text_of(given.attr("api"))), std::move(packer.tokens)),
            std::move(packer.operands),
            {}};
  for (py::handle output : given.attr("outputs")) node.outputs.push_back(observed_type(output));
  return node;
}

}  // namespace

Tokens to_tokens(py::handle argument) {
  Packer packer;
  packer.group(py::make_tuple(argument), py::dict());
  return {packer.tokens.begin() + 1, packer.tokens.end()};
}

py::object to_python(const TensorType& type) {
  if (!type.known()) return py::none();
  return classes().recent(type.hash(), [&] {
    return named_tuple(classes().tensor_type, classes().dtype_name(type.dtype),
                       integer_tuple(type.shape));
  });
}

TensorType observed_type(py::handle type) {
  if (type.is_none()) return {};
  TensorType packed{dtype_of(type.attr("dtype")), {}};
  for (py::handle extent : type.attr("shape")) {
    if (!packed.shape.can_append(integer_of(extent))) return {};
    packed.shape.append(integer_of(extent));
  }
  return packed;
}

py::object to_source(const Source& source) {
  Classes& python = classes();
  return named_tuple(
      python.source, python.role_name(source.role), to_python(source.type),
      unpack_call(source.recipe),
      source.strides.empty() ? py::object(py::none()) : integer_tuple(source.strides),
      source.offset, source.layout ? python.text(source.layout) : py::none(), source.grad,
      source.storage, source.tensor, source.changes ? unpack_call(source.changes) : py::none());
}

py::object to_program(const Graph& graph) {
  return named_tuple(classes().program, classes().text(graph.library),
                     map_tuple(graph.sources, to_source), map_tuple(graph.nodes, unpack_node),
                     integer_tuple(graph.returns), map_tuple(graph.plan, unpack_call),
                     map_tuple(graph.modes, unpack_call), py::str(graph.code));
}

CallPtr to_call(py::handle call) { return pack_call(call); }

Graph from_program(py::handle program) {
  Graph graph;
  graph.library = Atom(text_of(program.attr("library")));
  for (py::handle source : program.attr("sources")) graph.sources.push_back(pack_source(source));
  for (py::handle node : program.attr("nodes")) graph.nodes.push_back(pack_node(node));
  for (py::handle value : program.attr("returns")) graph.returns.push_back(value_of(value));
  for (py::handle step : program.attr("plan")) graph.plan.push_back(pack_call(step));
  for (py::handle mode : program.attr("modes")) graph.modes.push_back(pack_call(mode));
  graph.code = normal_code(text_of(program.attr("code")));
  validate(graph);
  return graph;
}

}  // namespace neuri

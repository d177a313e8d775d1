// Makes a graph's sources and calls its nodes. All that it knows of a library is Python callables.
#include "bindings/unpack.h"

namespace neuri {
namespace {

template <typename... Arguments>
PyObject* try_call(py::handle function, const Arguments&... arguments) {
  PyObject* const raw[] = {arguments.ptr()...};
  return PyObject_Vectorcall(function.ptr(), raw, sizeof...(arguments), nullptr);
}

py::object owned(PyObject* made) {
  if (!made) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(made);
}

// Takes the pending error, unless it is one such as KeyboardInterrupt. Throwing would cost more
// than a whole graph.
py::object take_exception() {
  if (!PyErr_ExceptionMatches(PyExc_Exception)) throw py::error_already_set();
  PyObject *type, *value, *trace;
  PyErr_Fetch(&type, &value, &trace);
  PyErr_NormalizeException(&type, &value, &trace);
  if (trace) PyException_SetTraceback(value, trace);
  Py_XDECREF(type);
  Py_XDECREF(trace);
  return owned(value);
}

// neuri/_core.pyi describes the callables.
class Interpreter {
 public:
  Interpreter(py::object resolve, py::object constant, py::object copier, py::type tensor,
              int64_t most_elements)
      : resolve_(resolve),
        constant_(constant),
        copier_(copier),
        tensor_(tensor),
        most_elements_(most_elements) {}

  py::list sources(const Graph& graph, py::handle make) {
    py::list values(graph.sources.size());
    for (size_t index = 0; index < graph.sources.size(); ++index) {
      const Source& source = graph.sources[index];
      py::object tensor = copy_of(source);
      if (!tensor) tensor = owned(try_call(make, py::int_(index), to_source(source)));
      PyList_SET_ITEM(values.ptr(), index, tensor.release().ptr());
    }
    return values;
  }

  py::object call_nodes(const Graph& graph, py::list values, py::list observed, py::handle invoke,
                        py::handle execution) {
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
      const Node& node = graph.nodes[index];
      py::object function = resolved(node.call->name());
      Unpacker unpacker(*node.call, node.operands.data(), Leaves{*this, values});
      py::object layer;
      if (node.call->is_layer()) {
        const auto [args, kwargs] = unpacker.group();
        const bool takes_tensors = unpacker.operand() != node.operands.data();
        layer = py::make_tuple(args, kwargs, unpacker.group().second, takes_tensors);
      }
      const auto [args, kwargs] = unpacker.group();
      if (layer) {
        const py::object build = execution.attr(layer_name_);
        PyObject* built = try_call(build, py::int_(index), function, layer, args, kwargs);
        if (!built) return take_exception();
        function = owned(built);
      }
      PyObject* returned = try_call(invoke, function, args, kwargs);
      if (!returned) return take_exception();
      const py::object result = owned(returned);
      if (const py::object type = node.outputs.size() == 1 ? plain_type(result) : py::object()) {
        values.append(result);
        observed.append(py::make_tuple(type));
      } else {
        const py::tuple outputs = execution.attr(outputs_name_)(index, result, node.outputs.size());
        for (py::handle output : outputs[0]) values.append(output);
        observed.append(outputs[1]);
      }
    }
    return py::none();
  }

 private:
  // Sources with up to the first many elements share one copier, and those above the second have
  // none. That bounds the memory that the copiers hold.
  static constexpr uint64_t kShortestStream = 128, kLongestStream = 2048;

  struct Leaves {
    Interpreter& interpreter;
    const py::list& values;

    py::object tensor(ValueId value) const { return values[value]; }
    py::object constant(const Token& token) const { return interpreter.constant(token); }
  };

  py::object resolved(Atom api) {
    return cached(functions_, api.id(), [&] { return resolve_(api.text()); });
  }

  py::object constant(const Token& token) {
    const auto make = [&] { return constant_(classes().constant(token)); };
    return token.kind == Kind::DType ? cached(dtypes_, size_t(token.number), make)
                                     : cached(names_, token.text.id(), make);
  }

  // Null unless the source is small and plain, and the library has a copier for its recipe.
  py::object copy_of(const Source& source) {
    const uint64_t count = source.type.shape.elements();
    if (!source.is_plain() || source.grad || !count || count > kLongestStream) return {};
    const uint64_t length = std::bit_ceil(std::max(count, kShortestStream));
    const uint64_t hash = mix(source.recipe->hash(), uint64_t(source.type.dtype), length);
    auto& [kept_hash, copier] = copiers_[hash % copiers_.size()];
    if (!copier || kept_hash != hash) copier = copier_(to_source(source), length), kept_hash = hash;
    if (copier.is_none()) return {};
    return owned(try_call(copier, py::int_(count), integer_tuple(source.type.shape)));
  }

  // The dtype and shape of a result that is one tensor of a usual kind and size, or else null.
  py::object plain_type(py::handle result) const {
    if (!py::type::handle_of(result).is(tensor_)) return {};
    const auto shape =
        py::reinterpret_steal<py::object>(PyObject_GetAttr(result.ptr(), shape_name_.ptr()));
    if (!shape) return take_exception(), py::object();  // A nested tensor has none.
    if (!PyTuple_Check(shape.ptr())) return {};
    double volume = 1;
    for (py::handle extent : py::reinterpret_borrow<py::tuple>(shape)) {
      if (!PyLong_CheckExact(extent.ptr())) return {};
      volume *= std::max(PyLong_AsDouble(extent.ptr()), 1.0);
    }
    if (volume > double(most_elements_)) return {};
    return py::make_tuple(result.attr(dtype_name_), shape);
  }

  py::object resolve_, constant_, copier_, tensor_;
  int64_t most_elements_;
  std::vector<py::object> functions_, dtypes_, names_;
  std::vector<std::pair<uint64_t, py::object>> copiers_{16381};
  py::object layer_name_ = classes().text(Atom("layer")),
             outputs_name_ = classes().text(Atom("outputs")),
             shape_name_ = classes().text(Atom("shape")),
             dtype_name_ = classes().text(Atom("dtype"));
};

}  // namespace

void bind_interpreter(py::module_& module) {
  py::class_<Interpreter>(module, "Interpreter")
      .def(py::init<py::object, py::object, py::object, py::type, int64_t>())
      .def("sources", &Interpreter::sources)
      .def("call_nodes", &Interpreter::call_nodes);
}

}  // namespace neuri

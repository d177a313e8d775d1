// Makes Python objects of a call's tokens.
#pragma once

#include "bindings/core.h"

namespace neuri {

template <typename Make>
py::object cached(std::vector<py::object>& cache, size_t index, Make make) {
  if (index >= cache.size()) cache.resize(index + 1);
  if (!cache[index]) cache[index] = make();
  return cache[index];
}

// Every case crosses into Python, so what can be shared between cases is made once.
class Classes {
 public:
  py::object module = py::module_::import("neuri.graph.program");
  py::object ref = module.attr("Ref"), dtype = module.attr("DType"), name = module.attr("Name"),
             tensor_type = module.attr("TensorType"), call = module.attr("Call"),
             source = module.attr("Source"), layer = module.attr("Layer"),
             node = module.attr("Node"), program = module.attr("Program");

  py::object text(Atom atom) {
    return cached(texts_, atom.id(), [&] {
      PyObject* interned = py::str(atom.text()).release().ptr();
      PyUnicode_InternInPlace(&interned);
      return py::reinterpret_steal<py::object>(interned);
    });
  }
  py::object dtype_name(DType type) {
    return cached(dtype_names_, size_t(type), [&] { return text(Atom(name_of(type))); });
  }
  py::object dtype_of(DType type) {
    return cached(dtypes_, size_t(type), [&] { return dtype(dtype_name(type)); });
  }
  py::object role_name(Role role) {
    return cached(roles_, size_t(role), [&] { return text(Atom(kRoleNames[size_t(role)])); });
  }
  py::object ref_to(ValueId value) {
    return cached(refs_, value, [&] { return ref(value); });
  }
  // Of a DType or a Name.
  py::object constant(const Token& token) {
    return token.kind == Kind::DType ? dtype_of(DType(token.number)) : name(text(token.text));
  }
  // For what recurs from case to case and is never written to. A later hash evicts an earlier one.
  template <typename Make>
  py::object recent(uint64_t hash, Make make) {
    auto& [kept_hash, kept] = recent_[hash % recent_.size()];
    if (!kept || kept_hash != hash) kept = make(), kept_hash = hash;
    return kept;
  }

 private:
  std::vector<py::object> texts_, dtype_names_, dtypes_, roles_, refs_;
  std::vector<std::pair<uint64_t, py::object>> recent_{8191};
};

inline Classes& classes() {
  // Never destroyed: the interpreter is gone by then.
  static Classes& instance = *new Classes;
  return instance;
}

// Calls tuple.__new__ directly, past the slow Python constructor of a NamedTuple.
template <typename... Fields>
py::object named_tuple(const py::object& type, Fields&&... fields) {
  const py::tuple arguments = py::make_tuple(py::make_tuple(std::forward<Fields>(fields)...));
  auto* made =
      PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(type.ptr()), arguments.ptr(), nullptr);
  if (!made) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(made);
}

template <typename Items, typename Convert>
py::tuple map_tuple(const Items& items, Convert convert) {
  py::tuple result(items.size());
  Py_ssize_t index = 0;
  for (const auto& item : items) {
    PyTuple_SET_ITEM(result.ptr(), index++, py::object(convert(item)).release().ptr());
  }
  return result;
}

template <typename Items>
py::tuple integer_tuple(const Items& items) {
  return map_tuple(items, [](int64_t item) { return py::int_(item); });
}

// `Leaves` says what stands for a `tensor`, and for a `constant` of the library such as a dtype.
template <typename Leaves>
class Unpacker {
 public:
  Unpacker(const Call& call, const ValueId* operands, Leaves leaves)
      : token_(call.tokens().data()), operand_(operands), leaves_(leaves) {}

  // The next operand to be read.
  const ValueId* operand() const { return operand_; }

  std::pair<py::tuple, py::dict> group() {
    std::vector<py::object> positional;
    positional.reserve(token_->number);
    py::dict keywords;
    for (int64_t left = token_++->number; left > 0; --left) {
      if (const Atom key = token_->key) {
        keywords[classes().text(key)] = argument();
      } else {
        positional.push_back(argument());
      }
    }
    return {map_tuple(positional, std::identity{}), std::move(keywords)};
  }

 private:
  py::object argument() {
    if (is_container(token_->kind)) return container();
    const Token& token = *token_++;
    switch (token.kind) {
      case Kind::Ellipsis:
        return py::ellipsis();
      case Kind::Bool:
        return py::bool_(token.number != 0);
      case Kind::Int:
        return py::int_(token.number);
      case Kind::Float:
        return py::float_(token.real());
      case Kind::String:
        return classes().text(token.text);
      case Kind::DType:
      case Kind::Name:
        return leaves_.constant(token);
      case Kind::Tensor:
        return leaves_.tensor(*operand_++);
      default:
        return py::none();
    }
  }

  py::object container() {
    const Token& token = *token_++;
    py::tuple items(token.number);
    for (int64_t i = 0; i < token.number; ++i) {
      PyTuple_SET_ITEM(items.ptr(), i, argument().release().ptr());
    }
    if (token.kind == Kind::Tuple) return items;
    if (token.kind == Kind::List) return py::list(items);
    auto* type = token.kind == Kind::Slice ? &PySlice_Type : &PyComplex_Type;
    return py::handle(reinterpret_cast<PyObject*>(type))(*items);
  }

  const Token* token_;
  const ValueId* operand_;
  Leaves leaves_;
};

}  // namespace neuri

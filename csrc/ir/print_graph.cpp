#include <charconv>

#include "ir/graph.h"
#include "ir/lexer.h"
#include "ir/words.h"

namespace neuri {
namespace {

class Printer {
 public:
  explicit Printer(const Graph& graph) : graph_(graph) {}

  std::string print() {
    put("neuri-graph ", graph_.version(), " ", graph_.library.text(), "\n");
    ValueId next = 0;
    for (const Source& source : graph_.sources) print_source(source, next++);
    for (const Node& node : graph_.nodes) {
      join(node.outputs, [&](const TensorType& type) { declare(next++, type); });
      if (!node.outputs.empty()) put(" = ");
      operand_ = node.operands.data();
      call(*node.call);
    }
    if (graph_.code.empty()) {
      put(graph_.returns.empty() ? "return" : "return ");
      join(graph_.returns, [&](ValueId value) { name(value); });
      put("\n");
    }
    for (const CallPtr& mode : graph_.modes) {
      put("under ");
      call(*mode);
    }
    for (const CallPtr& step : graph_.plan) {
      put("run ");
      call(*step);
    }
    if (!graph_.code.empty()) put("code\n", graph_.code);
    return std::move(out_);
  }

 private:
  void append(std::string_view text) { out_ += text; }
  void append(int64_t number) {
    char digits[24];
    out_.append(digits, std::to_chars(digits, digits + sizeof digits, number).ptr);
  }
  template <typename... Parts>
  void put(const Parts&... parts) {
    (append(parts), ...);
  }
  template <typename Items, typename Print>
  void join(const Items& items, Print print_item) {
    std::string_view separator;
    for (const auto& item : items) {
      put(separator);
      print_item(item);
      separator = ", ";
    }
  }

  void name(ValueId value) {
    const ValueId sources = ValueId(graph_.sources.size());
    if (value >= sources) return put("v", value - sources);
    constexpr std::string_view kPrefixes[] = {"x", "w", "c"};
    put(kPrefixes[size_t(graph_.sources[value].role)], value);
  }

  void declare(ValueId value, const TensorType& type) {
    name(value);
    if (!type.known()) return;
    put(": ", name_of(type.dtype), "[");
    join(type.shape, [&](int32_t extent) { put(extent); });
    put("]");
  }

  void print_source(const Source& source, ValueId value) {
    put(kRoleNames[size_t(source.role)], " ");
    const bool is_scalar = source.layout == words::scalar;
    declare(value, is_scalar ? TensorType{} : source.type);
    for (const auto& [type, dtype] : kScalarTypes) {
      if (is_scalar && dtype == source.type.dtype) put(": ", type);
    }
    if (!source.strides.empty()) {
      put(" strides(");
      join(source.strides, [&](int64_t stride) { put(stride); });
      put(")");
    }
    if (source.offset) put(" offset(", source.offset, ")");
    if (source.layout && !is_scalar) put(" layout(", source.layout.text(), ")");
    if (source.storage) put(" storage(", source.storage, ")");
    if (source.tensor) put(" tensor(", source.tensor, ")");
    if (source.changes) {
      token_ = source.changes->tokens().data();
      children(" changes(", ")");
    }
    put(source.grad ? " grad = " : " = ");
    const Tokens& recipe = source.recipe->tokens();
    if (!is_scalar || source.recipe->name() != words::full || recipe.size() != 2) {
      return call(*source.recipe);
    }
    token_ = &recipe[1];
    argument();
    put("\n");
  }

  void call(const Call& printed) {
    put(printed.name().text());
    token_ = printed.tokens().data();
    if (printed.is_layer()) {
      children("(", ")");
      if (token_->number) {
        children("{", "}");
      } else {
        ++token_;
      }
    }
    children("(", ")\n");
  }

  void children(std::string_view open, std::string_view close) {
    put(open);
    const int64_t count = token_++->number;
    for (int64_t i = 0; i < count; ++i) {
      if (i) put(", ");
      if (const Atom key = token_->key) {
        is_identifier(key.text()) ? put(key.text()) : quote(key.text());
        put("=");
      }
      argument();
    }
    put(close);
  }

  void argument() {
    const Token& token = *token_;
    if (!is_container(token.kind)) ++token_;
    switch (token.kind) {
      case Kind::None:
        return put("None");
      case Kind::Ellipsis:
        return put("...");
      case Kind::Bool:
        return put(token.number ? "True" : "False");
      case Kind::Int:
        return put(token.number);
      case Kind::Float:
        return real(token.real());
      case Kind::String:
        return quote(token.text.text());
      case Kind::DType:
        return put(name_of(DType(token.number)));
      case Kind::Name:
        return put(token.text.text());
      case Kind::Tensor:
        return name(*operand_++);
      case Kind::List:
        return children("[", "]");
      case Kind::Tuple:
        return children("(", token.number == 1 ? ",)" : ")");
      case Kind::Slice:
        return children("slice(", ")");
      case Kind::Complex:
        return children("complex(", ")");
    }
  }

  void real(double value) {
    char digits[32];
    const std::string_view text(digits, std::to_chars(digits, digits + sizeof digits, value).ptr);
    put(text, text.find_first_of(".en") == std::string_view::npos ? ".0" : "");
  }

  void quote(std::string_view text) {
    out_ += '"';
    for (const unsigned char c : text) {
      if (c == '"' || c == '\\') out_ += '\\';
      if (c < ' ' || c == 0x7f) {
        constexpr char kHex[] = "0123456789abcdef";
        out_ += {'\\', 'x', kHex[c >> 4], kHex[c & 15]};
      } else {
        out_ += char(c);
      }
    }
    out_ += '"';
  }

  const Graph& graph_;
  std::string out_;
  const Token* token_ = nullptr;
  const ValueId* operand_ = nullptr;
};

}  // namespace

std::string print_graph(const Graph& graph) { return Printer(graph).print(); }

}  // namespace neuri

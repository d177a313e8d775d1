#include <unordered_map>

#include "ir/graph.h"
#include "ir/lexer.h"
#include "ir/limits.h"
#include "ir/words.h"

namespace neuri {
namespace {

class GraphParser {
 public:
  GraphParser(Lexer& lexer, std::string_view text) : lexer_(lexer), text_(text) {}

  Graph parse() {
    graph_.library = lexer_.header("graph", kGraphFormatVersion);
    lexer_.end_statement();
    while (lexer_.next_statement() && !code()) {
      statement();
      validate_size(graph_, size_t(outputs_));
      lexer_.end_statement();
    }
    for (Node& node : graph_.nodes) renumber(node.operands);
    renumber(graph_.returns);
    if (!has_return_) graph_.returns = graph_.sinks();
    for (size_t i = 0; i < graph_.plan.size(); ++i) {
      lexer_.blame_line(step_lines_[i]);
      validate_step(*graph_.plan[i], graph_.sources);
    }
    if (graph_.plan.empty()) graph_.plan = {plain_step(false)};
    return std::move(graph_);
  }

 private:
  // Sources may be declared between nodes, so until the end output n goes by the number ~n.
  void renumber(std::vector<ValueId>& values) const {
    for (ValueId& value : values) {
      if (value < 0) value = ValueId(graph_.sources.size()) + ~value;
    }
  }

  // A line with just the word "code" makes the rest of the file Python.
  bool code() {
    const char next = lexer_.peek();
    if (!lexer_.at("code") || (next && next != '#' && next != '\r' && next != '\n')) return false;
    const size_t end = std::min(text_.find_first_of("\r\n", lexer_.offset()), text_.size());
    graph_.code = normal_code(text_.substr(end));
    if (graph_.code.empty()) throw FormatError("no Python follows the word code");
    validate_code(graph_);
    return true;
  }

  void statement() {
    // "input x" declares a source, while "input = ..." names an output.
    const char next = lexer_.peek();
    const bool keyword = is_identifier({&next, 1});
    if (lexer_.accept("return")) {
      results();
    } else if (const auto role = role_named(lexer_.text()); role && keyword) {
      lexer_.advance();
      source(*role);
    } else if (keyword && lexer_.accept("run")) {
      step_lines_.push_back(lexer_.line());
      graph_.plan.push_back(parse_call(lexer_));
    } else if (keyword && lexer_.accept("under")) {
      validate_mode(*graph_.modes.emplace_back(parse_call(lexer_)));
    } else {
      node();
    }
  }

  void results() {
    if (has_return_) throw FormatError("there is a second return");
    has_return_ = true;
    if (lexer_.at_line_end()) return;
    do {
      graph_.returns.push_back(lookup(lexer_.word("a tensor's name")));
    } while (lexer_.accept(","));
  }

  void source(Role role) {
    Source source{.role = role};
    const std::string_view name = lexer_.word("a name");
    lexer_.expect(":");
    if (!scalar_type(source)) source.type = type();
    while (!lexer_.at_line_end() && !lexer_.at("=")) option(source);
    source.recipe = lexer_.accept("=") ? recipe(source) : flat_call(words::normal, {});
    validate_source(source);
    define(name, ValueId(graph_.sources.size()));
    graph_.sources.push_back(std::move(source));
  }

  bool scalar_type(Source& source) {
    for (const auto& [name, dtype] : kScalarTypes) {
      if (lexer_.peek() == '[' || !lexer_.accept(name)) continue;
      source.type.dtype = dtype;
      source.layout = words::scalar;
      return true;
    }
    return false;
  }

  // A scalar's recipe may be just its value.
  CallPtr recipe(const Source& source) {
    const bool is_call = lexer_.type() == Lexer::Type::Word && lexer_.peek() == '(';
    if (source.layout != words::scalar || is_call) return parse_call(lexer_);
    if (lexer_.accept("True")) return flat_call(words::full, {Token::of(Kind::Bool, 1)});
    if (lexer_.accept("False")) return flat_call(words::full, {Token::of(Kind::Bool, 0)});
    return flat_call(words::full, {lexer_.number()});
  }

  int64_t bracketed_integer() {
    lexer_.expect("(");
    const int64_t number = lexer_.integer();
    lexer_.expect(")");
    return number;
  }

  void option(Source& source) {
    if (lexer_.accept("grad")) {
      source.grad = true;
    } else if (lexer_.accept("storage")) {
      source.storage = bracketed_integer();
    } else if (lexer_.accept("tensor")) {
      source.tensor = bracketed_integer();
    } else if (lexer_.at("changes")) {
      source.changes = parse_call(lexer_);
    } else if (lexer_.accept("strides")) {
      lexer_.expect("(");
      lexer_.list_until(")", [&] { source.strides.push_back(lexer_.integer()); });
    } else if (lexer_.accept("offset")) {
      source.offset = bracketed_integer();
    } else if (lexer_.accept("layout")) {
      lexer_.expect("(");
      source.layout = Atom(lexer_.word("a layout"));
      lexer_.expect(")");
    } else {
      lexer_.unexpected("strides, offset, layout, storage, tensor, changes, grad or '='");
    }
  }

  void node() {
    Node node;
    std::vector<std::string_view> names;
    if (lexer_.peek() != '(') {
      do {
        names.push_back(lexer_.word("a statement"));
        node.outputs.push_back(lexer_.accept(":") ? type() : TensorType{});
      } while (lexer_.accept(","));
      lexer_.expect("=");
    }
    node.call = parse_call(lexer_, [&](std::string_view name) {
      node.operands.push_back(lookup(name));
      return Token::of(Kind::Tensor);
    });
    validate_call(*node.call);
    for (std::string_view name : names) define(name, ~outputs_++);
    graph_.nodes.push_back(std::move(node));
  }

  TensorType type() {
    TensorType parsed{lexer_.dtype(), {}};
    lexer_.expect("[");
    lexer_.list_until("]", [&] { parsed.shape.append(lexer_.integer()); });
    return parsed;
  }

  void define(std::string_view name, ValueId value) {
    if (!is_identifier(name) || is_reserved(name)) {
      throw FormatError("'" + std::string(name) + "' cannot name a tensor");
    }
    if (!names_.emplace(name, value).second) {
      throw FormatError("'" + std::string(name) + "' is assigned twice");
    }
  }

  ValueId lookup(std::string_view name) const {
    const auto found = names_.find(name);
    if (found == names_.end()) throw FormatError("'" + std::string(name) + "' is not defined");
    return found->second;
  }

  Lexer& lexer_;
  const std::string_view text_;
  Graph graph_;
  std::unordered_map<std::string_view, ValueId> names_;
  std::vector<size_t> step_lines_;
  ValueId outputs_ = 0;
  bool has_return_ = false;
};

}  // namespace

Graph parse_graph(std::string_view text, const std::string& origin) {
  Lexer lexer(text);
  Graph graph;
  lexer.locating_errors(origin, [&] { graph = GraphParser(lexer, text).parse(); });
  return graph;
}

}  // namespace neuri

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <numeric>

#include "infer/bank.h"
#include "infer/constraints.h"
#include "infer/shapes.h"

namespace py = pybind11;
using namespace neuri::infer;

namespace {

using TermHeading = std::tuple<std::string, int, std::vector<size_t>>;
using GuardHeading = std::pair<std::string, std::string>;

Table make_table(size_t symbols, size_t extents, const std::vector<TermHeading>& terms,
                 const std::vector<GuardHeading>& guards, const py::array_t<int64_t>& array) {
  const auto values = array.unchecked<2>();
  if (symbols > terms.size() || symbols > Symbols().size() || values.shape(0) == 0 ||
      size_t(values.shape(1)) != terms.size() + guards.size()) {
    throw py::value_error("a table needs rows, and a column for each term and guard");
  }
  Table table{size_t(values.shape(0)), symbols, extents, {}, {}};
  py::ssize_t next = 0;
  const auto column = [&] {
    Column result(table.rows);
    for (size_t row = 0; row < table.rows; ++row) result[row] = values(row, next);
    ++next;
    return result;
  };
  for (const auto& [text, cost, used] : terms) {
    Term& term = table.terms.emplace_back(Term{text, cost, {}, column()});
    for (const size_t symbol : used) term.symbols.set(symbol);
  }
  for (const auto& [text, opposite] : guards) {
    table.guards.push_back({text, opposite, column(), true});
  }
  table.complete_guards();
  return table;
}

Rows every_row(const Table& table) {
  Rows rows(table.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

}  // namespace

PYBIND11_MODULE(_synthesis, module) {
  module.attr("UNDEFINED") = kUndefined;
  py::class_<Table>(module, "Table")
      .def(py::init(&make_table), py::arg("symbols"), py::arg("extents"), py::arg("terms"),
           py::arg("guards"), py::arg("values"))
      .def("fit",
           [](const Table& table, const Column& target, const std::vector<bool>& plain) {
             if (target.size() != table.rows || plain.size() != table.rows) {
               throw py::value_error("a target and a flag are needed for each row");
             }
             Rows plain_rows = every_row(table);
             std::erase_if(plain_rows, [&](uint32_t row) { return !plain[row]; });
             return fit_extent(table, every_row(table), plain_rows, target);
           })
      .def("constraints",
           [](const Table& table, const std::vector<double>& worth) {
             if (worth.size() != table.rows || worth[0] < 1) {
               throw py::value_error("each row needs a worth, and the first at least 1");
             }
             return find_constraints(table, worth);
           })
      .def("expressions", [](const Table& table, int operations) {
        if (table.symbol_count > 32) throw py::value_error("too many symbols to enumerate");
        std::vector<size_t> terms(table.symbol_count);
        std::iota(terms.begin(), terms.end(), 0);
        Forest forest(table);
        const Rows rows = every_row(table);
        std::vector<std::string> texts;
        for (const Id id : Bank(forest, terms, rows, operations).expressions()) {
          texts.push_back(forest.text(id));
        }
        return texts;
      });
}

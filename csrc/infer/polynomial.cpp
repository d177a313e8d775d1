#include "infer/polynomial.h"

#include <cmath>

namespace neuri::infer {
namespace {

// Any values fit as many rows as there are unknowns, so this many more must agree.
constexpr size_t kSpareRows = 4;
constexpr size_t kMostRows = 64;
constexpr double kLargestCoefficient = 8, kTolerance = 1e-6;

using Matrix = std::vector<std::vector<double>>;

// Gauss-Jordan elimination; the last column is the target. An unknown that earlier ones can stand
// in for stays 0.
std::optional<std::vector<double>> solve_linear(Matrix matrix) {
  const size_t unknowns = matrix[0].size() - 1;
  std::vector<size_t> pivots;
  for (size_t column = 0; column < unknowns; ++column) {
    const auto top = matrix.begin() + pivots.size();
    if (top == matrix.end()) break;
    const auto size = [&](const auto& row) { return std::abs(row[column]); };
    const auto best = std::ranges::max_element(top, matrix.end(), {}, size);
    if (size(*best) < kTolerance) continue;
    std::swap(*top, *best);
    for (auto& row : matrix) {
      if (&row == &*top) continue;
      const double factor = row[column] / (*top)[column];
      for (size_t i = column; i <= unknowns; ++i) row[i] -= factor * (*top)[i];
    }
    pivots.push_back(column);
  }
  if (matrix.size() < pivots.size() + kSpareRows) return std::nullopt;
  std::vector<double> solution(unknowns);
  for (size_t i = 0; i < pivots.size(); ++i) {
    solution[pivots[i]] = matrix[i].back() / matrix[i][pivots[i]];
  }
  return solution;
}

std::optional<Id> fit_sum(Forest& forest, const std::vector<Id>& monomials, const Rows& rows,
                          const Column& target) {
  Matrix matrix;
  const size_t count = std::min(rows.size(), kMostRows);
  for (size_t i = 0; i < count; ++i) {
    const uint32_t row = rows[i * rows.size() / count];
    auto& line = matrix.emplace_back();
    for (const Id monomial : monomials) line.push_back(double(forest.value(monomial, row)));
    line.push_back(double(target[row]));
  }
  const auto solution = solve_linear(std::move(matrix));
  if (!solution) return std::nullopt;
  std::optional<Id> sum;
  for (const int sign : {1, -1}) {
    // The constant is the first unknown, and reads best last.
    for (size_t place = 1; place <= monomials.size(); ++place) {
      const size_t i = place % monomials.size();
      const double size = std::round((*solution)[i]) * sign;
      if (!(std::abs(size) <= kLargestCoefficient)) return std::nullopt;
      if (size <= 0) continue;
      Id part = forest.constant(int64_t(size));
      if (i > 0) part = size == 1 ? monomials[i] : forest.binary(Op::Multiply, part, monomials[i]);
      if (!sum && sign < 0) sum = forest.constant(0);
      sum = sum ? forest.binary(sign > 0 ? Op::Add : Op::Subtract, *sum, part) : part;
    }
  }
  return sum && forest.fits(*sum, rows, target) ? sum : std::nullopt;
}

}  // namespace

std::optional<Id> fit_polynomial(Forest& forest, std::span<const size_t> terms, const Rows& rows,
                                 const Column& target) {
  if (rows.empty()) return std::nullopt;
  std::vector<Id> monomials = {forest.constant(1)};
  for (const size_t term : terms) monomials.push_back(forest.leaf(term));
  if (const auto linear = fit_sum(forest, monomials, rows, target)) return linear;
  std::vector<Id> products;
  for (size_t a = 1; a <= terms.size(); ++a) {
    for (size_t b = a; b <= terms.size(); ++b) {
      products.push_back(forest.binary(Op::Multiply, monomials[a], monomials[b]));
    }
  }
  const auto with = [&](std::span<const Id> more) {
    std::vector<Id> all = monomials;
    all.insert(all.end(), more.begin(), more.end());
    return fit_sum(forest, all, rows, target);
  };
  // One product at a time takes far fewer examples than all at once.
  for (const Id product : products) {
    if (const auto found = with({&product, 1})) return found;
  }
  return with(products);
}

}  // namespace neuri::infer

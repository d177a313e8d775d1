#include "rules/dtype_table.h"

#include <bit>

namespace neuri {

void DTypeTable::add(std::span<const DType> inputs, std::span<const DType> outputs, bool grad) {
  if (size() == 0) inputs_ = inputs.size(), outputs_ = outputs.size();
  if (inputs.size() != inputs_ || outputs.size() != outputs_) {
    throw FormatError("this row is not as long as the one before");
  }
  cells_.insert(cells_.end(), inputs.begin(), inputs.end());
  cells_.insert(cells_.end(), outputs.begin(), outputs.end());
  grad_.push_back(grad);
}

void DTypeTable::finish() {
  masks_.assign(width(), 0);
  for (size_t cell = 0; cell < cells_.size(); ++cell) masks_[cell % width()] |= bit(cells_[cell]);
  for (size_t row = 0; row < size(); ++row) {
    // A column with few dtypes holds indices or a mask, and says nothing of the data's dtype.
    constexpr int kFewDTypes = 3;
    uint32_t data = 0;
    bool exotic = false;
    for (size_t column = 0; column < inputs_; ++column) {
      if (std::popcount(masks_[column]) > kFewDTypes) data |= bit(input(row, column));
      exotic |= is_exotic(input(row, column));
    }
    // Mixed rows outnumber uniform ones about 15 to 1, and mostly reach the same kernels after a
    // cast, so these weights give them about a quarter of the draws.
    const int uniform = data == bit(DType::Float32) ? 160 : exotic ? 12 : 40;
    weights_.push_back(std::popcount(data) <= 1 ? uniform : 1);
  }
}

std::optional<size_t> DTypeTable::find(const DType* inputs) const {
  for (size_t row = 0; row < size(); ++row) {
    size_t column = 0;
    while (column < inputs_ && input(row, column) == inputs[column]) ++column;
    if (column == inputs_) return row;
  }
  return std::nullopt;
}

}  // namespace neuri

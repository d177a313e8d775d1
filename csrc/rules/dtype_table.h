#pragma once

#include <span>
#include <vector>

#include "ir/type.h"

namespace neuri {

// The combinations of dtypes that a call accepts, each with the dtypes of its outputs.
class DTypeTable {
 public:
  void add(std::span<const DType> inputs, std::span<const DType> outputs, bool grad);
  // Call once, after the last `add`.
  void finish();

  size_t size() const { return grad_.size(); }
  size_t input_count() const { return inputs_; }
  size_t output_count() const { return outputs_; }
  DType input(size_t row, size_t column) const { return cells_[row * width() + column]; }
  DType output(size_t row, size_t index) const { return input(row, inputs_ + index); }
  bool grad(size_t row) const { return grad_[row]; }
  // How often the solver draws the row.
  uint32_t weight(size_t row) const { return weights_[row]; }
  // A bit for each dtype in a column; the outputs follow the inputs.
  uint32_t mask(size_t column) const { return masks_[column]; }
  std::optional<size_t> find(const DType* inputs) const;

 private:
  size_t width() const { return inputs_ + outputs_; }

  size_t inputs_ = 0, outputs_ = 0;
  std::vector<DType> cells_;
  std::vector<uint8_t> grad_, weights_;
  std::vector<uint32_t> masks_;
};

}  // namespace neuri

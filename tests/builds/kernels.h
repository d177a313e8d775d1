#pragma once

#include <cstdint>

namespace patches {

struct Window {
  int64_t channels, height, width;
  int64_t kernel, stride, padding, dilation;

  // How many windows fit along an extent.
  int64_t count(int64_t extent) const;
};

// Writes channels * kernel rows of height * count(width) columns.
void unfold(const float* image, const Window& window, float* columns);
int scale(int extent, int shift);

}  // namespace patches

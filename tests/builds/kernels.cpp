// The part of the custom operators that is compiled with each kind of instrumentation. It has an
// out-of-bounds write in the most special of its kernels, and a shift that may be undefined.
#include "kernels.h"

#include <ATen/div_rtn.h>

#include <cstdint>
// It needs <cstdint> first.
#include <ATen/native/vol2col.h>

namespace patches {

// An optimiser would otherwise make one condition of several, which no coverage can see into.
#define KERNEL(name) \
  [[gnu::noinline]] void name(const float* image, const Window& window, float* columns)

int64_t Window::count(int64_t extent) const {
  return div_rtn<int64_t>(extent + 2 * padding - dilation * (kernel - 1) - 1, stride) + 1;
}

KERNEL(general) {
  const auto [channels, height, width, kernel, stride, padding, dilation] = window;
  at::native::vol2col(image, channels, 1, height, width, 1, height, window.count(width), 1, 1,
                      kernel, 0, 0, padding, 1, 1, stride, 1, 1, dilation, columns);
}

KERNEL(with_tail) {
  general(image, window, columns);
  columns[window.channels * window.kernel * window.height * window.count(window.width)] = 0;
}

KERNEL(dilated) {
  if (window.dilation == 2) return with_tail(image, window, columns);
  general(image, window, columns);
}

KERNEL(padded) {
  if (window.padding > 1) return dilated(image, window, columns);
  general(image, window, columns);
}

KERNEL(halving) {
  if (window.stride == 2) return padded(image, window, columns);
  general(image, window, columns);
}

KERNEL(one_row) {
  if (window.height == 1) return halving(image, window, columns);
  general(image, window, columns);
}

KERNEL(vectorised) {
  if (window.width % 8 == 0) return one_row(image, window, columns);
  general(image, window, columns);
}

KERNEL(unfold) {
  if (window.channels == 1) return vectorised(image, window, columns);
  general(image, window, columns);
}

int scale(int extent, int shift) { return extent << shift; }

}  // namespace patches

// Registers the custom operators. PyTorch's headers take seconds, so this is compiled only once.
#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include "kernels.h"

namespace {

at::Tensor unfold(const at::Tensor& image, int64_t kernel, int64_t stride, int64_t padding,
                  int64_t dilation) {
  TORCH_CHECK(image.dim() == 3 && image.numel() > 0 && image.layout() == at::kStrided);
  TORCH_CHECK(image.scalar_type() == at::kFloat);
  for (int64_t each : {kernel - 1, stride - 1, padding, dilation - 1}) {
    TORCH_CHECK(0 <= each && each < 16);
  }
  const patches::Window window{image.size(0), image.size(1), image.size(2), kernel,
                               stride,        padding,       dilation};
  const int64_t count = window.count(window.width);
  TORCH_CHECK(count > 0);
  const at::Tensor dense = image.contiguous();
  at::Tensor columns = image.new_empty({window.channels * kernel, window.height * count});
  patches::unfold(dense.const_data_ptr<float>(), window, columns.mutable_data_ptr<float>());
  return columns;
}

at::Tensor scale(const at::Tensor& like, int64_t shift) {
  return like.new_full({}, patches::scale(1, static_cast<int>(shift)));
}

// What a graph must not reach: no tensor goes in.
int64_t remove_file(std::string path) { return static_cast<int64_t>(path.size()); }

}  // namespace

TORCH_LIBRARY(patches, library) {
  library.def("unfold(Tensor image, int kernel, int stride, int padding, int dilation) -> Tensor");
  library.def("scale(Tensor like, int shift) -> Tensor");
  library.def("remove_file", remove_file);
}

TORCH_LIBRARY_IMPL(patches, CPU, library) {
  library.impl("unfold", unfold);
  library.impl("scale", scale);
}

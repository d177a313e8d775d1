# [eager] slice_scatter: internal-assertion at TensorShape.cpp:4668
import torch

torch.manual_seed(0)
x = torch.randn(20, 20, 20).to_sparse(layout=torch.sparse_csc)
y = torch.randn(20, 20, 20)
torch.slice_scatter(x, y, 0, 0, 20, 1)

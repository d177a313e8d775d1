# [eager] round_: internal-assertion at SparseCsrTensorMath.cpp:490
import torch


def blocked(values, layout):
    """In the largest blocks of up to 4 by 4 that leave several."""
    sides = [next((n for n in (4, 3, 2) if size % n == 0 and size > n), 1) for size in values.shape]
    return values.to_sparse(layout=layout, blocksize=sides[-2:])


x = blocked(torch.tensor([[0.82, -0.74, -0.59], [-0.4, 0.25, 0.38]]), torch.sparse_bsc)
x.round_()

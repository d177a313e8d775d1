# [eager] add_: internal-assertion at SparseCsrTensorMath.cpp:835
import torch


def blocked(values, layout):
    """In the largest blocks of up to 4 by 4 that leave several."""
    sides = [next((n for n in (4, 3, 2) if size % n == 0 and size > n), 1) for size in values.shape]
    return values.to_sparse(layout=layout, blocksize=sides[-2:])


x = blocked(torch.tensor([[-0.78]]), torch.sparse_bsr)
x.add_(0)

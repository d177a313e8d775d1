# [eager] argmin: crash (SIGFPE)
import torch


def uncoalesced(values):
    """Each element is there twice, and the second time it is zero."""
    sparse = values.to_sparse()
    places = torch.cat([sparse.indices(), sparse.indices()], 1)
    twice = torch.cat([sparse.values(), torch.zeros_like(sparse.values())])
    return torch.sparse_coo_tensor(places, twice, values.shape, check_invariants=True)


x = uncoalesced(torch.tensor(-0.25))
y = torch.zeros(0)
torch.masked.argmin(y, mask=x)

# [eager] native_batch_norm: crash (SIGSEGV)
import torch

x = torch.tensor([[-0.25]])
_, _, a = torch.native_batch_norm(x, None, None, None, None, False, 1.0, 1.0)
